package agentworker_test

import (
	"fmt"
	"testing"
)

func TestADeliverOnlyResultSaysWhereThePayloadsValuesLie(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for prompt, want := range map[string]string{
		"**{title}** on {host}": "**a*b*c** on db_1 [2 5 6 4 0 0]",
		"{title}":               "a*b*c []",
		"No values":             "No values [9 0]",
	} {
		r.configure(fmt.Sprintf("deliver_only: true, prompt: %q", prompt))
		result := r.run(ticket(`{"title":"a*b*c","host":"db_1"}`)).Result
		if got := fmt.Sprint(result.GetText(), " ", result.GetPieces()); got != want {
			t.Errorf("%s gave %s", prompt, got)
		}
	}
}
