//go:build faults

package bus

import (
	"slices"
	"strings"
	"testing"

	"github.com/hookline/hookline/internal/natstest"
)

func TestOnAClusterALaneTicketIsGoneOnlyOnceItWasSeen(t *testing.T) {
	t.Parallel()
	b := open(t, external(natstest.NewCluster(t, natstest.Options{}).URL()))
	job := event("one", "")
	job.OrderKey = "key"
	wantLeft := func(ticket uint64, want bool) {
		t.Helper()
		job.LaneTicket = ticket
		if left, err := b.hasLeftLane(t.Context(), job); left != want || err != nil {
			t.Errorf("ticket %d: left is %v (%v), want %v", ticket, left, err, want)
		}
	}
	// This is all that a node knows which has missed the ticket.
	wantLeft(1, false)
	job.LaneTicket = 0
	must(t, b.joinLane(t.Context(), job))
	wantLeft(1, false)
	must(t, b.leaveLane(t.Context(), job))
	wantLeft(1, true)
}

func TestACensusFailsRatherThanMissAStreamWithNoLeader(t *testing.T) {
	t.Parallel()
	cluster := natstest.NewCluster(t, natstest.Options{})
	b, lone := open(t, external(cluster.URL())), external(cluster.URL())
	lone.Replicas = 1
	job := event("one", "")
	job.Route = "lone"
	must(t, open(t, lone).Accept(t.Context(), job, Admission{}))
	made, err := b.route("lone").events.handle(t.Context())
	must(t, err)
	holder := made.CachedInfo().Cluster.Leader
	cluster.Servers[slices.IndexFunc(cluster.Servers, func(node *natstest.Server) bool { return node.Name() == holder })].Kill()

	census := b.NewCensus()
	eventually(t, "the census to name the stream", func() bool {
		count, err := census.Take(t.Context(), []StageName{{Route: "lone"}})
		if err == nil {
			t.Fatalf("counted %+v", count.Stages[StageName{Route: "lone"}])
		}
		return strings.Contains(err.Error(), "no leader answers for") && strings.Contains(err.Error(), eventsPrefix+"lone")
	})
}
