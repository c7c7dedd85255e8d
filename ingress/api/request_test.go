package api

import (
	"strings"
	"testing"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// It is not parallel, since it counts allocations.
func TestInstructionsAreNotCopiedForEachSystemMessage(t *testing.T) {
	var r *request
	copies := testing.AllocsPerRun(1, func() {
		r = &request{prompt: &pb.CallPrompt{}}
		r.add("system", "")
		for range maxMessages {
			r.add("developer", "Be brief.")
		}
	})
	if copies > 100 || r.prompt.GetInstructions()+"\n" != strings.Repeat("Be brief.\n", maxMessages) {
		t.Errorf("%v copies made %.40q", copies, r.prompt.GetInstructions())
	}
}
