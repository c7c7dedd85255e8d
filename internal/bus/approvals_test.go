package bus

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

func awaitApprovals(t *testing.T, b *Bus, count int) map[string]string {
	t.Helper()
	byDelivery := map[string]string{}
	eventually(t, "parked jobs", func() bool {
		clear(byDelivery)
		for approval, err := range b.Approvals(t.Context(), route) {
			must(t, err)
			byDelivery[approval.GetDeliveryId()] = approval.GetId()
		}
		return len(byDelivery) == count
	})
	return byDelivery
}

func TestOnlyAnApprovedDraftIsSent(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var (
		drafts     atomic.Int32
		posts, ops calls
	)
	draft := strings.Repeat("é", maxInline)
	work(t, b, posts.stage("chat", nil), ops.stage("ops", nil), Stage{Route: route, Slots: 1, Handle: func(_ context.Context, job *pb.Job) (Outcome, error) {
		drafts.Add(1)
		parking := &Parking{Kind: pb.ApprovalKind_APPROVAL_KIND_DRAFT, Subject: "a reply", Detail: draft, ExpiresIn: time.Hour, Announce: "ops"}
		if job.GetDeliveryId() == "expires" {
			parking.ExpiresIn = time.Second
		}
		return Outcome{Result: &pb.Result{Text: draft}, Targets: []string{"chat"}, Park: parking}, nil
	}})
	accept(t, b, "approved", "rejected", "expires")
	ops.await(t, 3)
	waiting := awaitApprovals(t, b, 2)
	if approval, err := b.ReadApproval(t.Context(), waiting["approved"]); approval.GetDetail() != draft {
		t.Fatalf("the detail has %d bytes: %v", len(approval.GetDetail()), err)
	}
	must(t, b.Decide(t.Context(), waiting["rejected"], pb.Decision_DECISION_REJECTED, "on call", "wrong"))
	must(t, b.Decide(t.Context(), waiting["approved"], pb.Decision_DECISION_APPROVED, "on call", ""))

	posts.await(t, 1)
	eventually(t, "nothing to wait", func() bool { return len(kinds(t, b.waiting)) == 0 })
	awaitIdle(t, b, "")
	awaitIdle(t, b, "chat")
	posts.wantExactly(t, "approved")
	if drafts.Load() != 3 {
		t.Errorf("3 events took %d runs", drafts.Load())
	}
}

func TestOfTwoDecisionsOnlyOneCounts(t *testing.T) {
	t.Parallel()
	buses := fleet(t, 2)
	must(t, buses[0].Park(t.Context(), event("call", "{}"), Parking{Kind: pb.ApprovalKind_APPROVAL_KIND_TOOL, ExpiresIn: time.Hour}))
	id := awaitApprovals(t, buses[0], 1)["call"]

	counted := make(chan pb.Decision, 2)
	var deciding sync.WaitGroup
	for i, decision := range []pb.Decision{pb.Decision_DECISION_APPROVED, pb.Decision_DECISION_REJECTED} {
		deciding.Go(func() {
			if err := buses[i].Decide(t.Context(), id, decision, "on call", ""); err == nil {
				counted <- decision
			} else if !errors.Is(err, ErrNoApproval) {
				t.Error(err)
			}
		})
	}
	deciding.Wait()
	if len(counted) != 1 {
		t.Fatalf("%d decisions counted", len(counted))
	}
	var runs calls
	work(t, buses[0], runs.stage("", nil))
	awaitIdle(t, buses[0], "")
	if got := runs.all(); len(got) != 1 || got[0].GetEvent().GetApproval().GetDecision() != <-counted {
		t.Errorf("the handler got %v", got)
	}
}
