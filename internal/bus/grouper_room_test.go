package bus

import (
	"slices"
	"strings"
	"testing"
)

func TestAStormThatWouldFillItsRouteRunsEarly(t *testing.T) {
	t.Parallel()
	b := open(t, Config{StoreBytes: 8 << 20})
	keep(t, b)
	runGrouper(t, b, bySize(1000))
	var runs groupRuns
	work(t, b, runs.stage(b, nil))
	const count, padding = 200, 64 << 10

	// The store holds about 80 of them.
	for _, id := range ids(count) {
		job := event(id, id+strings.Repeat("x", padding))
		job.GroupKey = hashToken("storm")
		eventually(t, "room for "+id, func() bool { return b.Accept(t.Context(), job, byID(id)) == nil })
	}
	ran := strings.Fields(strings.ReplaceAll(strings.Join(runs.done(), " "), "x", ""))
	if len(ran) < count/2 || !slices.Equal(ran, ids(len(ran))) {
		t.Errorf("these have run: %v", ran)
	}
	if groups := len(runs.done()); groups < 2 || groups > 12 {
		t.Errorf("the storm ran as %d groups", groups)
	}
}
