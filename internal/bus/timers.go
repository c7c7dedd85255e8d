package bus

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookline/hookline/internal/fault"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const (
	timerSlots = 256
	atPrefix   = "@at "
)

// setTimer keeps a job outside every consumer until a time, when the broker makes it due.
func (b *Bus) setTimer(ctx context.Context, job *pb.Job, at time.Time) error {
	return b.waiting.putOnce(ctx, b.timerRecord(kindTimer, job, at), job)
}

func (b *Bus) timerRecord(kind string, job *pb.Job, at time.Time) *record {
	subject := func(kind string) string {
		return b.waiting.subject(kind, job.GetRoute(), generationKey(job), tagOf(job))
	}
	timer := &record{subject: subject(kind), guard: subject("*")}
	timer.set(jetstream.ScheduleHeader, atPrefix+at.UTC().Format(time.RFC3339Nano))
	timer.set(jetstream.ScheduleTargetHeader, subject(kindDue))
	return timer
}

// dueAt is the time of a timer.
func dueAt(timer *record) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, strings.TrimPrefix(timer.header.Get(jetstream.ScheduleHeader), atPrefix)) // The broker took it.
	return at
}

// dueTimers puts the job of each timer that has fired before its stage again.
type dueTimers struct {
	bus    *Bus
	bodies *byteBudget
}

func (dueTimers) slots() int                         { return timerSlots }
func (dueTimers) ready(context.Context) (int, error) { return timerSlots, nil }

func (d dueTimers) process(life lifetime, t *taken) bool {
	ctx, waiting := life.work, d.bus.waiting
	release, err := d.bodies.acquire(ctx, t.record)
	if err != nil {
		return false
	}
	defer release()
	return d.bus.persist(ctx, "return a job from its timer", func() error {
		return d.bus.moveOn(ctx, t.record, func(job *pb.Job) error { return d.bus.Enter(ctx, job) })
	}) == nil && d.bus.persist(ctx, "remove a timer", func() error { return waiting.remove(ctx, t.record) }) == nil
}

// moveOn hands the job in a record of the waiting stream to next. If the record is corrupt it
// becomes a dead letter instead, unless it only lacks its pieces because it has moved on already.
func (b *Bus) moveOn(ctx context.Context, r *record, next func(*pb.Job) error) error {
	job, corrupt := b.waiting.readJobOrRemains(ctx, r, b.waiting.tokens(r.subject)[1])
	if job == nil {
		return ctx.Err()
	}
	if corrupt == nil {
		return next(job)
	}
	still, err := b.waiting.last(ctx, r.subject)
	if still == nil || still.sequence != r.sequence {
		return err
	}
	return errors.Join(b.bury(ctx, job, fault.New(fault.Permanent, fault.Corrupt, "%w", corrupt)), ctx.Err())
}
