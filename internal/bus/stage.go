package bus

import (
	"context"
	"errors"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/hookline/hookline/internal/fault"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// Stage is one step of a route: running its events, or delivering its results to one target.
type Stage struct {
	Route string
	// Target is empty for the stage that runs events.
	Target string
	// Slots is how many jobs may be in work at once, over all processes.
	Slots int
	// Service names the model or target that the handler calls, if any, as subject tokens. Stages
	// with the same service are held together.
	Service string
	// Ordered says that the route's jobs have order keys.
	Ordered bool
	Handle  Handler
}

// Handler does one job. Its error's [fault.Verdict] decides what becomes of the job. It may record
// a checkpoint in the job, which the next generation gets.
type Handler func(ctx context.Context, job *pb.Job) (Outcome, error)

// Outcome is what a handler made of its job.
type Outcome struct {
	// Result is a run's answer, for Targets.
	Result  *pb.Result
	Targets []string
	// Reply is what a target answered, in brief.
	Reply string
}

// stage takes a Stage's jobs from the broker to its handler. settle.go takes them from there.
type stage struct {
	bus      *Bus
	puller   *puller
	receipts *receipts
	floor    floor
	bodies   *byteBudget
	current  atomic.Pointer[stageConfig]
}

type stageConfig struct {
	Stage
	breaker *breaker // nil without a service
}

func (s *stage) slots() int { return s.current.Load().Slots }

func (s *stage) ready(ctx context.Context) (int, error) {
	config := s.current.Load()
	for config.Target == "" {
		err := s.bus.ledger.roomForResults(ctx, config.Route)
		if err == nil {
			break
		}
		if !errors.Is(err, ErrFull) {
			return 0, err
		}
		s.bus.troubles.warn(&s.puller.log, err, "runs wait until the targets have taken more of their results")
		if err := sleep(ctx, holdPoll); err != nil {
			return 0, err
		}
	}
	if config.breaker != nil {
		if held, err := config.breaker.awaitTurn(ctx); held || err != nil {
			return 1, err
		}
	}
	return config.Slots, nil
}

func (s *stage) process(life lifetime, t *taken) bool {
	switch settled, err := s.receipts.settledBefore(life.work, t); {
	case err != nil:
		return false
	case settled:
		return true
	}
	turn, err := s.awaitTurn(life.pull, t)
	if err == nil {
		defer turn.leave()
	}

	job, readErr := s.read(life.settle, t)
	if job == nil {
		return false
	}
	log := s.puller.log.With().Str("delivery_id", job.GetDeliveryId()).Logger()
	ending := ending{stage: s, job: job, turn: turn, began: time.Now()}
	switch {
	case readErr != nil:
		ending.err = fault.New(fault.Permanent, fault.Corrupt, "%w", readErr)
	case err != nil:
		ending.err = errInterrupted
	default:
		ending.outcome, ending.err = s.attempt(log.WithContext(life.work), t, &ending)
	}
	if !ending.settle(log.WithContext(life.settle)) {
		return false
	}
	s.receipts.add(life.settle, t.record, ending.receipt)
	if turn.suspect != "" {
		_ = s.bus.deleteState(life.settle, turn.suspect) // What is left is never read again.
	}
	return true
}

// turn is a job's leave to run.
type turn struct {
	config *stageConfig
	probe  bool
	// suspect is the job's key in the state store if it runs alone.
	suspect string
	leave   func()
}

func (s *stage) awaitTurn(ctx context.Context, t *taken) (turn, error) {
	var granted turn
	if breaker := s.current.Load().breaker; breaker != nil {
		err := s.bus.persist(ctx, "read a hold", func() (err error) {
			granted.probe, err = breaker.admit(ctx)
			return err
		})
		if err != nil {
			return turn{}, err
		}
	}
	if t.deliveries >= suspectDeliveries {
		granted.suspect = suspectKey(s.puller.name, t.record)
	}
	leaveFloor, err := s.floor.enter(ctx, granted.suspect != "")
	if err != nil {
		return turn{}, err
	}
	freeBytes, err := s.bodies.acquire(ctx, t.record)
	if err != nil {
		leaveFloor()
		return turn{}, err
	}
	granted.config = s.current.Load()
	granted.leave = func() {
		freeBytes()
		leaveFloor()
	}
	return granted, nil
}

// read returns the job, narrowed to this stage's target. For a corrupt record it returns the cause
// and a job that holds the raw bytes. It returns no job when ctx ends.
func (s *stage) read(ctx context.Context, t *taken) (*pb.Job, error) {
	config := s.current.Load()
	job, err := s.puller.stream.readJobOrRemains(ctx, t.record, config.Route)
	if job != nil && config.Target != "" {
		job.Targets = []string{config.Target}
	}
	return job, err
}

func (s *stage) attempt(ctx context.Context, t *taken, e *ending) (Outcome, error) {
	if e.job.GetEvent() != nil && (t.maybeSettled || e.job.GetGeneration() > 0) {
		var answered bool
		err := s.bus.persist(ctx, "look for a stored result", func() (err error) {
			answered, err = s.bus.hasResult(ctx, e.job)
			return err
		})
		if err != nil {
			return Outcome{}, errInterrupted
		}
		if answered {
			return Outcome{}, errAnswered
		}
	}
	if e.turn.suspect != "" {
		var guilty bool
		err := s.bus.persist(ctx, "record a suspect job", func() (err error) {
			guilty, err = s.bus.accuse(ctx, e.turn.suspect)
			return err
		})
		if err != nil {
			return Outcome{}, errInterrupted
		}
		if guilty {
			return Outcome{}, fault.New(fault.Permanent, fault.Crashed, "the process died %d times while it ran this job alone", guiltyDeaths)
		}
		zerolog.Ctx(ctx).Warn().Uint64("deliveries", t.deliveries).Msg("running this job alone, since processes died while they had it")
	}
	outcome, err := call(ctx, e.turn.config.Handle, e.job)
	if err != nil && ctx.Err() != nil {
		err = errInterrupted
	}
	return outcome, err
}

func call(ctx context.Context, handle Handler, job *pb.Job) (outcome Outcome, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			zerolog.Ctx(ctx).Error().Bytes("stack", debug.Stack()).Msg("the handler panicked")
			err = fault.New(fault.Permanent, fault.Crashed, "panic: %v", cause)
		}
	}()
	return handle(ctx, job)
}

// byteBudget bounds the large bodies that a process holds at once.
type byteBudget struct {
	limit int64
	free  *semaphore.Weighted
}

func newByteBudget(limit int64) *byteBudget { return &byteBudget{limit, semaphore.NewWeighted(limit)} }

func (b *byteBudget) acquire(ctx context.Context, head *record) (release func(), err error) {
	size := min(b.limit, head.number(headerSize))
	if size == 0 {
		return func() {}, nil
	}
	if err := b.free.Acquire(ctx, size); err != nil {
		return nil, err
	}
	return func() { b.free.Release(size) }, nil
}
