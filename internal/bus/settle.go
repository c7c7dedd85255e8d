package bus

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline/hookline/internal/fault"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const (
	// ownAttempts is for a job that fails by itself, where each try may be paid for.
	ownAttempts = 3
	// singledOutAttempts is for a job that a service fails while it takes others. It is higher, so
	// that a flaky service rarely condemns a good job.
	singledOutAttempts = 8

	firstRetry = time.Second
	lastRetry  = 30 * time.Second

	maxHistory    = 20
	maxErrorBytes = 1000
	maxReplyBytes = 200
)

var (
	errInterrupted = errors.New("the process is stopping")
	errAnswered    = errors.New("the run's result is stored already")
)

// ending is the one place where a job's fate is decided. It always stores what comes next, and
// waits for the broker's word, before the job may be acked.
type ending struct {
	stage   *stage
	job     *pb.Job
	turn    turn
	began   time.Time
	outcome Outcome
	err     error

	receipt *pb.Receipt
}

// settle reports false if ctx ended first. The job then returns as it was.
func (e *ending) settle(ctx context.Context) bool {
	e.receipt = &pb.Receipt{
		Outcome: pb.Outcome_OUTCOME_DONE,
		Took:    durationpb.New(time.Since(e.began)),
		Reply:   cut(e.outcome.Reply, maxReplyBytes),
	}
	var err error
	switch {
	case e.err == nil:
		err = e.succeed(ctx)
	case errors.Is(e.err, errAnswered):
	case errors.Is(e.err, errInterrupted):
		err = e.postpone(ctx, 0)
	default:
		err = e.fail(ctx, fault.Of(e.err))
	}
	if err == nil && e.job.GetLaneTicket() != 0 && e.receipt.GetOutcome() != pb.Outcome_OUTCOME_DEFERRED {
		err = e.stage.bus.persist(ctx, "pass a lane's turn on", func() error { return e.stage.bus.leaveLane(ctx, e.job) })
	}
	return err == nil
}

func (e *ending) breaker() *breaker {
	if e.turn.config == nil {
		return nil
	}
	return e.turn.config.breaker
}

func (e *ending) succeed(ctx context.Context) error {
	bus := e.stage.bus
	if breaker := e.breaker(); breaker != nil {
		breaker.answered(ctx, e.began, e.turn.probe)
	}
	if e.job.GetResult() != nil && e.job.GetAwaited() {
		bus.announceDelivery(e.job.GetRunId(), targetOf(e.job))
	}
	zerolog.Ctx(ctx).Debug().Dur("took", e.receipt.GetTook().AsDuration()).Msg("done")
	if e.outcome.Result == nil {
		return nil
	}
	// Protobuf refuses other text, and no retry would mend that.
	e.outcome.Result.Text = strings.ToValidUTF8(e.outcome.Result.GetText(), "\uFFFD")
	result := resultOf(e.job, e.outcome.Result, e.outcome.Targets)
	bus.ledger.noteResult(result.GetRoute(), int64(len(e.outcome.Result.GetText())+len(e.outcome.Result.GetOutput())+recordOverhead))
	return bus.persist(ctx, "store a result", func() error { return bus.Enter(ctx, result) })
}

func (e *ending) fail(ctx context.Context, failure *fault.Error) error {
	spent, limit := e.charge(failure)
	e.noteAttempt(failure, spent)
	if breaker := e.breaker(); breaker != nil {
		switch {
		case failure.Verdict == fault.Wait, failure.Verdict == fault.Hold, failure.Cause == fault.Timeout:
			breaker.failed(ctx, e.job.GetRunId(), failure)
		case failure.Cause == fault.Rejected, failure.Cause == fault.TooLarge, failure.Cause == fault.BadAnswer:
			breaker.answered(ctx, e.began, e.turn.probe)
		}
	}
	if spent && e.job.GetSpentAttempts() >= limit {
		e.receipt.Outcome = pb.Outcome_OUTCOME_DEAD_LETTERED
		return e.stage.bus.bury(ctx, e.job, failure)
	}
	wait := max(failure.After, backoff(firstRetry, lastRetry, e.job.GetFailures()-1))
	zerolog.Ctx(ctx).Warn().Str("cause", string(failure.Cause)).Err(failure).
		Stringer("retry_in", wait.Round(100*time.Millisecond)).Msg("failed; it will be tried again")
	return e.postpone(ctx, wait)
}

// charge says whether a failure spends an attempt, and how many a job that fails so may spend.
func (e *ending) charge(failure *fault.Error) (spent bool, limit uint32) {
	switch failure.Verdict {
	case fault.Permanent:
		return true, 0
	case fault.Retry:
		// A probe is sent to a service that is known to be failing.
		return !e.turn.probe, ownAttempts
	case fault.Hold:
		earlier := e.job.GetAttempts()
		return e.job.GetFailures() > 0 && e.breaker() != nil &&
			e.breaker().answeredSince(earlier[len(earlier)-1].GetFailedAt().AsTime()), singledOutAttempts
	case fault.Wait:
	}
	return false, 0
}

func (e *ending) noteAttempt(failure *fault.Error, spent bool) {
	job := e.job
	job.Failures++
	if spent {
		job.SpentAttempts++
	}
	if len(job.GetAttempts()) >= maxHistory {
		job.Attempts = slices.Delete(job.GetAttempts(), 1, 2) // The first often tells the most.
	}
	job.Attempts = append(job.Attempts, &pb.Attempt{
		FailedAt: timestamppb.Now(), Cause: string(failure.Cause), Error: errorText(failure), Spent: spent,
	})
}

// postpone lets the job go on as its next generation. A NAK would keep its slot, and would count
// as a death of the process.
func (e *ending) postpone(ctx context.Context, wait time.Duration) error {
	bus := e.stage.bus
	e.receipt.Outcome = pb.Outcome_OUTCOME_DEFERRED
	e.job.Generation++
	return bus.persist(ctx, "store a job's next try", func() error {
		if wait == 0 {
			return bus.Enter(ctx, e.job)
		}
		return bus.setTimer(ctx, e.job, time.Now().Add(wait))
	})
}

func errorText(err error) string { return cut(err.Error(), maxErrorBytes) }

// cut gives valid UTF-8 of about limit bytes at most.
func cut(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
