package bus

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/rs/zerolog"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline/hookline/internal/fault"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// noTarget stands in a letter's subject where the run failed. No target's name begins so.
const noTarget = "_"

// ErrNoLetter means that no dead letter has the id, or that it was redriven meanwhile.
var ErrNoLetter = errors.New("no such dead letter")

// Letter is a dead letter without its job.
type Letter struct {
	*pb.DeadLetter
	// Sequence rises with each letter.
	Sequence uint64
}

// LetterQuery selects dead letters. Each field that is set must be a valid name.
type LetterQuery struct {
	Route, Target, Cause string
	// After is a letter's Sequence.
	After uint64
}

// bury stores a whole copy of the job as a dead letter. While there is no room, it waits.
func (b *Bus) bury(ctx context.Context, job *pb.Job, failure *fault.Error) error {
	letter := &pb.DeadLetter{
		Id:         letterID(job),
		Route:      job.GetRoute(),
		Target:     targetOf(job),
		Cause:      string(failure.Cause),
		Error:      errorText(failure),
		DeliveryId: job.GetDeliveryId(),
		EventType:  job.GetEventType(),
		RunId:      job.GetRunId(),
		FailedAt:   timestamppb.Now(),
		Failures:   job.GetFailures(),
		Notice:     job.GetResult().GetNotice(),
	}
	target := cmp.Or(letter.GetTarget(), noTarget)
	err := b.persist(ctx, "store a dead letter", func() error {
		if err := b.ledger.reserveDead(ctx, job.GetRoute(), int64(proto.Size(job)+proto.Size(letter)*4/3+recordOverhead)); err != nil {
			return err
		}
		head := &record{
			subject: b.dead.subject(kindLetter, letter.GetRoute(), target, letter.GetCause(), letter.GetId(), tagOf(job)),
			guard:   b.dead.subject(kindLetter, letter.GetRoute(), target, "*", letter.GetId(), "*"),
		}
		if err := head.setSummary(headerLetter, letter); err != nil {
			return err
		}
		return b.dead.putOnce(ctx, head, job)
	})
	if err == nil {
		zerolog.Ctx(ctx).Error().Str("cause", letter.GetCause()).Err(failure).Str("letter", letter.GetId()).
			Msg("gave up; it is a dead letter now")
	}
	return err
}

func letterIn(r *record) (Letter, error) {
	letter := Letter{DeadLetter: &pb.DeadLetter{}, Sequence: r.sequence}
	return letter, r.summary(headerLetter, letter.DeadLetter)
}

// Letters yields the dead letters that exist now, oldest first. It consumes nothing.
func (b *Bus) Letters(ctx context.Context, query LetterQuery) iter.Seq2[Letter, error] {
	filter := b.dead.subject(kindLetter, cmp.Or(query.Route, "*"), cmp.Or(query.Target, "*"), cmp.Or(query.Cause, "*"), ">")
	return func(yield func(Letter, error) bool) {
		// A reader that follows the stream mostly finds nothing new, which one request can tell.
		if first, err := b.dead.next(ctx, filter, query.After); first == nil && err == nil {
			return
		}
		for r, err := range b.dead.scan(ctx, filter, query.After) {
			var letter Letter
			if err == nil {
				letter, err = letterIn(r)
			}
			if !yield(letter, err) || err != nil {
				return
			}
		}
	}
}

func (b *Bus) findLetter(ctx context.Context, id string) (*record, error) {
	if !isToken(id) {
		return nil, ErrNoLetter
	}
	head, err := b.dead.last(ctx, b.dead.subject(kindLetter, "*", "*", "*", id, "*"))
	if head == nil {
		return nil, cmp.Or(err, ErrNoLetter)
	}
	return head, nil
}

// ReadLetter returns a dead letter with its job.
func (b *Bus) ReadLetter(ctx context.Context, id string) (Letter, *pb.Job, error) {
	head, err := b.findLetter(ctx, id)
	if err != nil {
		return Letter{}, nil, err
	}
	letter, err := letterIn(head)
	if err != nil {
		return Letter{}, nil, err
	}
	job, err := b.dead.readJob(ctx, head)
	return letter, job, err
}

// Redrive puts a dead letter's job before the stage that it failed in, with fresh attempts, and
// removes the letter once that is confirmed. Two redrives of one letter store one job.
func (b *Bus) Redrive(ctx context.Context, id string) error {
	head, err := b.findLetter(ctx, id)
	if err != nil {
		return err
	}
	job, err := b.dead.readJob(ctx, head)
	if err != nil {
		return err
	}
	if err := b.ledger.reserve(ctx, job.GetRoute(), int64(proto.Size(job)+recordOverhead)); err != nil {
		return err
	}
	job.Generation++
	job.Failures, job.SpentAttempts, job.LaneTicket, job.Awaited = 0, 0, 0, false
	if err := b.Enter(ctx, job); err != nil {
		return err
	}
	return b.dead.remove(ctx, head)
}
