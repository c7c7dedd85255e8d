package bus

import (
	"errors"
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

	// The store holds about 80 of them.
	for _, id := range ids(200) {
		job := event(id, strings.Repeat("x", 64<<10))
		job.GroupKey = hashToken("storm")
		eventually(t, "room for "+id, func() bool { return !errors.Is(b.Accept(t.Context(), job, byID(id)), ErrFull) })
	}
	if groups := len(runs.done()); groups < 2 || groups > 12 {
		t.Errorf("the storm ran as %d groups", groups)
	}
}
