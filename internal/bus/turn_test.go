package bus

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookline/hookline/internal/fault"
	"github.com/hookline/hookline/internal/setting"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

func TestTheFallbackTakesOverAndGivesBack(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var (
		first, second, posts, ops calls
		broken                    atomic.Bool
	)
	stage := first.stage("", while(&broken, fault.New(fault.Hold, fault.Quota, "no credit")), "chat")
	stage.Fallback = &Fallback{Service: "model spare", Handle: second.stage("", nil, "chat").Handle}
	stage.OnFailure = "ops"
	work(t, b, stage, posts.stage("chat", nil), ops.stage("ops", nil))
	accept(t, b, ids(50)...)
	posts.await(t, 50)
	second.wantExactly(t, ids(50)...)
	if asked := len(first.all()); asked > 20 {
		t.Errorf("the broken service was asked %d times", asked)
	}

	broken.Store(false)
	eventually(t, "the first service to answer", func() bool {
		must(t, b.Accept(t.Context(), event("later", "{}"), Admission{}))
		return len(posts.all()) > len(second.all())
	})
	if told := ops.await(t, 1); len(told) != 1 || told[0].GetEventType() != HoldEvent || !strings.Contains(told[0].GetResult().GetText(), "no credit") {
		t.Errorf("on_failure got %v", told)
	}
}

func TestABlockedStageBeginsNothingAndSpendsNothing(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var (
		runs    calls
		blocked atomic.Bool
		refused atomic.Int32
	)
	stage := runs.stage("", nil)
	stage.Blocked = func(context.Context) bool { return blocked.Load() && refused.Add(1) > 0 }
	work(t, b, stage)
	accept(t, b, "before")
	runs.await(t, 1)

	// The stage has asked for more already, so these reach it.
	blocked.Store(true)
	accept(t, b, "small")
	must(t, b.Accept(t.Context(), event("large", strings.Repeat("x", 2*maxInline)), Admission{}))
	eventually(t, "the stage to look again", func() bool { return refused.Load() >= 4 })
	runs.wantExactly(t, "before")
	blocked.Store(false)
	for _, job := range runs.await(t, 3) {
		if job.GetFailures() > 0 {
			t.Errorf("%s has failures", job.GetDeliveryId())
		}
	}
}

func TestASavedCheckpointReachesTheNextHandlerAndThenGoes(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	job := event("long", "{}")
	must(t, b.Accept(t.Context(), job, Admission{}))
	// As if a worker had come this far and died.
	job.GetEvent().Checkpoint = &pb.Checkpoint{}
	for range 3 {
		job.GetEvent().GetCheckpoint().Turns = append(job.GetEvent().GetCheckpoint().Turns, &pb.Turn{Text: strings.Repeat("x", maxInline/2)})
		must(t, b.SaveCheckpoint(t.Context(), job))
	}
	if kept := kinds(t, b.waiting); kept[kindSaved] != 1 || kept[kindPiece] != 1 {
		t.Errorf("three saves left %v", kept)
	}
	var runs calls
	work(t, b, runs.stage("", nil))
	if turns := runs.await(t, 1)[0].GetEvent().GetCheckpoint().GetTurns(); len(turns) != 3 {
		t.Errorf("the run went on from %d turns", len(turns))
	}
	eventually(t, "the checkpoint to go", func() bool { return len(kinds(t, b.waiting)) == 0 })
}

func TestALongProbeEndsTheHoldWithItsFirstAnswer(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var runs calls
	stage := runs.stage("", func(ctx context.Context, job *pb.Job) error {
		switch {
		case job.GetDeliveryId() != "long":
			return nil
		case job.GetFailures() == 0:
			return fault.New(fault.Wait, fault.Throttled, "slow down")
		}
		b.Answered(ctx, job)
		<-ctx.Done()
		return ctx.Err()
	})
	work(t, b, stage)
	accept(t, b, "long")
	runs.await(t, 2)
	eventually(t, "the hold to end", func() bool {
		hold := &pb.Hold{}
		_, err := b.ReadState(t.Context(), holdKey(stage.Service), hold)
		return err == nil && hold.GetSince() == nil
	})
}

func TestAJobsOwnWaitDoesNotSendItToTheFallback(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var first, second calls
	stage := first.stage("", func(_ context.Context, job *pb.Job) error {
		if job.GetFailures() > 0 {
			return nil
		}
		return &fault.Error{Verdict: fault.Wait, Cause: fault.Budget, Local: true, After: time.Millisecond, Err: errors.New("spent")}
	})
	stage.Fallback = &Fallback{Service: "model spare", Handle: second.stage("", nil).Handle}
	work(t, b, stage)
	accept(t, b, "waits")
	eventually(t, "the second try", func() bool { return len(first.all())+len(second.all()) == 2 })
	second.wantExactly(t)
}

func TestAJobThatWasParkedJustBeforeACrashIsNotRunAgain(t *testing.T) {
	t.Parallel()
	b := open(t, Config{AckWait: setting.Duration(time.Second)})
	var runs calls
	stage := runs.stage("", nil)
	drain := work(t, b, stage)
	accept(t, b, "before")
	runs.await(t, 1)
	drain()

	// As if a worker had taken it, parked it, and died before its ack.
	job := event("parked", "{}")
	must(t, b.Accept(t.Context(), job, Admission{}))
	consumer, err := b.control.Consumer(t.Context(), b.route(route).events.config.Name, runConsumer)
	must(t, err)
	_, err = consumer.Next()
	must(t, err)
	must(t, b.Park(t.Context(), job, Parking{ExpiresIn: time.Hour}))

	work(t, b, stage)
	awaitIdle(t, b, "")
	runs.wantExactly(t, "before")
	awaitApprovals(t, b, 1)
}
