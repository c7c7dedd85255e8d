package bus

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

func TestAPauseJoinsTheStagesOwnBlock(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	pauses, workers := b.NewPauses(), b.StartWorkers()
	t.Cleanup(func() { workers.Stop(t.Context()) })
	var spent atomic.Bool
	stages := []Stage{new(calls).stage("", nil), new(calls).stage("chat", nil), new(calls).stage("pager", nil)}
	stages[0].Blocked = func(context.Context) bool { return spent.Load() }
	pauses.Govern(workers, stages)

	for _, c := range []struct {
		route, target string
		spent         bool
		blocked       string
	}{
		{"other", "other", false, "[false false false]"},
		{"other", "other", true, "[true false false]"},
		{"chat", "chat", false, "[false true false]"},
		{route, "other", false, "[true true true]"},
	} {
		spent.Store(c.spent)
		_, err := pauses.Update(t.Context(), func(all *pb.Pauses) bool {
			all.Routes, all.Targets = map[string]*pb.Pause{c.route: {}}, map[string]*pb.Pause{c.target: {}}
			return true
		})
		must(t, err)
		var blocked []bool
		for _, stage := range stagesOf("chat", "pager") {
			blocked = append(blocked, workers.byName()[stage].current.Load().blocked(t.Context()))
		}
		if got := fmt.Sprint([]bool{blocked[2], blocked[0], blocked[1]}); got != c.blocked {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestTheAuditLogKeepsItsLatestEntries(t *testing.T) {
	t.Parallel()
	log := open(t, Config{}).NewAuditLog()
	log.stream.config.MaxMsgs = 3
	for _, id := range ids(5) {
		must(t, log.Add(t.Context(), &pb.AuditEntry{At: timestamppb.Now(), Action: "pause", Detail: id + "\xff"}))
	}
	var details []string
	for entry, err := range log.Entries(t.Context(), time.Time{}) {
		must(t, err)
		details = append(details, entry.GetDetail())
	}
	if got := fmt.Sprint(details); got != "[event-0002 event-0003 event-0004]" {
		t.Errorf("the log has %s", got)
	}
}
