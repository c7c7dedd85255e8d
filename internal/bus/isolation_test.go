package bus

import (
	"context"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline/hookline/internal/fault"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const otherRoute = "other"

func onOtherRoute(stage Stage) Stage {
	stage.Route = otherRoute
	return stage
}

func acceptOnOtherRoute(t *testing.T, b *Bus, payload string) {
	t.Helper()
	job := event("other", payload)
	job.Route = otherRoute
	must(t, b.Accept(t.Context(), job, Admission{}))
}

func TestAHoldThatOneRouteCausedLetsAnotherTry(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var refused, good calls
	stage := refused.stage("", always(fault.New(fault.Hold, fault.Credentials, "403")))
	work(t, b, stage, onOtherRoute(good.stage("", nil)))
	accept(t, b, "refused")
	var hold pb.Hold
	eventually(t, "a hold", func() bool {
		must(t, b.UpdateState(t.Context(), holdKey(stage.Service), &hold, func() bool {
			hold.NextProbe = timestamppb.New(time.Now().Add(time.Hour))
			return hold.GetSince() != nil
		}))
		return hold.GetSince() != nil
	})
	acceptOnOtherRoute(t, b, "{}")
	good.await(t, 1)
}

func TestNoRouteCutsShortAPauseThatTheServiceAskedFor(t *testing.T) {
	t.Parallel()
	breaker := open(t, Config{}).newBreaker("model busy")
	breaker.failed(t.Context(), route, &fault.Error{Verdict: fault.Wait, Cause: fault.Throttled, After: time.Hour, Err: errDown})
	breaker.probeNow(t.Context())
	for _, name := range []string{route, otherRoute} {
		if admitted, _, err := breaker.admit(t.Context(), name); admitted || err != nil {
			t.Errorf("route %s was admitted: %v", name, err)
		}
	}
}

func TestRunsThatAlwaysTimeOutAreNotPaidForWithoutEnd(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var runs calls
	stage := runs.stage("", always(fault.New(fault.Retry, fault.Timeout, "too slow")))
	b.newBreaker(stage.Service).failed(t.Context(), route, fault.New(fault.Hold, fault.Quota, "held"))
	job := event("slow", "{}")
	job.SpentAttempts = singledOutAttempts - 1
	must(t, b.Accept(t.Context(), job, Admission{}))
	work(t, b, stage)
	awaitLetters(t, b, 1)
	runs.wantExactly(t, "slow")
}

func TestASuspectKeepsOtherRoutesWaitingOnlyAfterAnotherDeath(t *testing.T) {
	t.Parallel()
	process, dock := semaphore.NewWeighted(wholeFloor), semaphore.NewWeighted(1)
	own, other := floor{semaphore.NewWeighted(wholeFloor), process, dock}, floor{semaphore.NewWeighted(wholeFloor), process, dock}
	getsIn := func(f floor) bool {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		leave, err := f.enter(ctx, withAll)
		if err == nil {
			leave()
		}
		return err == nil
	}
	for _, company := range []company{withOtherRoutes, withNobody} {
		leave, err := own.enter(t.Context(), company)
		must(t, err)
		if getsIn(own) || getsIn(other) != (company == withOtherRoutes) {
			t.Errorf("company %d lets the wrong jobs in", company)
		}
		leave()
	}
}

func TestOneRoutesHugeBodiesLeaveRoomForAnothers(t *testing.T) {
	t.Parallel()
	shared := newByteBudget(workingBytes, nil)
	head := &record{}
	head.set(headerSize, "60000000")
	for range 2 {
		_, err := newByteBudget(stageBytes, shared).acquire(t.Context(), head)
		must(t, err)
	}
	greedy := newByteBudget(stageBytes, shared)
	_, err := greedy.acquire(t.Context(), head)
	must(t, err)
	if greedy.free.TryAcquire(60_000_000) || shared.free.TryAcquire(60_000_000) {
		t.Error("a budget was passed")
	}
	must(t, shared.free.Acquire(t.Context(), workingBytes-180_000_000))
	head.set(headerSize, "200000")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err = newByteBudget(stageBytes, shared).acquire(ctx, head)
	must(t, err)
}

func TestHistoryGivesWayToALargeBody(t *testing.T) {
	t.Parallel()
	b := open(t, Config{StoreBytes: 10 << 20})
	keep(t, b)
	var runs calls
	work(t, b, runs.stage("", nil))
	// Two of them stay under three quarters of the room, and leave too little for a third.
	body := strings.Repeat("x", 2500<<10)
	for range 4 {
		eventually(t, "room", func() bool { return b.Accept(t.Context(), event("large", body), Admission{}) == nil })
	}
	runs.await(t, 4)
}

func TestAJobWhoseLaneHasMovedOnIsNotDoneAgain(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	job := resultOf(event("firing", ""), Outcome{Result: &pb.Result{}, Targets: []string{"chat"}})
	// As if its process had died after passing the turn on, and before its ack.
	job.OrderKey, job.LaneTicket, job.Generation = "key", 7, 1
	must(t, b.Enter(t.Context(), job))
	var posts calls
	work(t, b, posts.stage("chat", nil))
	awaitIdle(t, b, "chat")
	posts.wantExactly(t)
}
