package dlq

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/hookline/hookline/internal/bus"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const (
	// maxFlights bounds the jobs of one redrive that are in the pipeline, and so its stored progress.
	maxFlights = 512
	// maxBatchBytes bounds the jobs that are in memory, but for the last of a batch.
	maxBatchBytes = 8 << 20
	readsAtOnce   = 8
)

// intake is the letters that a drive has yet to take.
type intake struct {
	next func() (bus.Letter, error, bool)
	// head has been read, and waits for its turn.
	head    *bus.Letter
	limiter *rate.Limiter
	// full names the route that has no room for head.
	full string
}

func newIntake(next func() (bus.Letter, error, bool), perSecond float64) intake {
	if perSecond == 0 {
		return intake{next: next, limiter: rate.NewLimiter(rate.Inf, 0)}
	}
	// It may catch up on the pause between two steps, but begins with one letter.
	burst := 1 + int(math.Ceil(perSecond*quietStep.Seconds()))
	limiter := rate.NewLimiter(rate.Limit(perSecond), burst)
	limiter.AllowN(time.Now(), burst-1)
	return intake{next: next, limiter: limiter}
}

// take counts the next letters as on their way, and returns their jobs. A RefusalError may come with some.
func (d *drive) take(ctx context.Context) ([]*pb.Job, error) {
	if d.full = ""; !d.sending() {
		return nil, nil
	}
	if d.order.GetDigest() {
		return d.takeDigests(ctx)
	}
	letters, last, err := d.choose(ctx)
	if _, refused := errors.AsType[RefusalError](err); err != nil && !refused {
		return nil, err
	}
	jobs, readErr := d.read(ctx, letters)
	if readErr != nil {
		return nil, readErr
	}
	for i, letter := range letters {
		if d.progress.Taken = letter.Sequence; jobs[i] == nil {
			d.progress.Gone++
		} else {
			d.launch(letter.Sequence, d.order.path(letter), 1)
		}
	}
	if last {
		d.tookAll()
	}
	return present(jobs), err
}

// choose returns the letters that the rate, the windows and the room allow now, and whether they are the last.
func (d *drive) choose(ctx context.Context) (letters []bus.Letter, last bool, err error) {
	chosen := map[Path]int{}
	for _, flight := range d.progress.GetFlights() {
		chosen[pathOf(flight)]++
	}
	for size := int64(0); size < maxBatchBytes && len(letters)+len(d.progress.GetFlights()) < maxFlights; d.head = nil {
		if err := d.peek(); d.head == nil {
			return letters, err == nil, err
		}
		path := d.order.path(*d.head)
		track, err := d.track(ctx, path)
		if err != nil || chosen[path] >= track.window() || (d.order.GetRate() > 0 && d.limiter.Tokens() < 1) {
			return letters, false, err
		}
		if err := d.store.ReserveRevival(ctx, *d.head); errors.Is(err, bus.ErrFull) {
			d.full = path.Route
			break
		} else if err != nil {
			return nil, false, err
		}
		d.limiter.Allow()
		chosen[path]++
		letters, size = append(letters, *d.head), size+d.head.Size
	}
	return letters, false, nil
}

// peek leaves head nil after the last letter.
func (d *drive) peek() error {
	for d.head == nil {
		letter, err, more := d.next()
		if err != nil || !more {
			return err
		}
		if d.order.takes(letter) {
			d.head = &letter
		}
	}
	return nil
}

// tookAll counts the letters that were no longer there to be read.
func (d *drive) tookAll() {
	d.progress.Taken = d.order.snapshot.upTo
	d.progress.Gone += totalsOf(d.order.Redrive, d.progress).Left
}

// resend sends the batch that an earlier drive counted, and may or may not have sent.
func (d *drive) resend(ctx context.Context) error {
	var (
		doubtful []bus.Letter
		jobs     []*pb.Job
		err      error
	)
	switch fixed := d.order.snapshot; {
	case d.progress.GetConfirmed() == d.progress.GetTaken():
	case d.order.GetDigest():
		_, jobs, err = d.digests(ctx)
	default:
		fixed.upTo = d.progress.GetTaken()
		for letter, err := range d.letters(ctx, fixed, d.progress.GetConfirmed()) {
			if err != nil {
				return err
			}
			if d.order.takes(letter) {
				doubtful = append(doubtful, letter)
			}
		}
		jobs, err = d.read(ctx, doubtful)
	}
	if err != nil {
		return err
	}
	return d.send(ctx, present(jobs))
}

// read returns each letter's job as it is to be sent, and nil for a letter that has gone.
func (d *drive) read(ctx context.Context, letters []bus.Letter) ([]*pb.Job, error) {
	jobs, err := d.jobsOf(ctx, letters)
	for i, job := range jobs {
		if job != nil {
			jobs[i] = d.order.redriven(letters[i], job)
		}
	}
	return jobs, err
}

// jobsOf gives nil for a letter that has gone.
func (q *Queue) jobsOf(ctx context.Context, letters []bus.Letter) ([]*pb.Job, error) {
	jobs := make([]*pb.Job, len(letters))
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(readsAtOnce)
	for i, letter := range letters {
		reading.Go(func() (err error) {
			switch jobs[i], err = q.store.LetterJob(ctx, letter); {
			case errors.Is(err, bus.ErrNoLetter):
				return nil
			case errors.Is(err, bus.ErrUnreadable):
				return refuse("%v", err)
			}
			return err
		})
	}
	return jobs, reading.Wait()
}

func present(jobs []*pb.Job) []*pb.Job {
	return slices.DeleteFunc(jobs, func(job *pb.Job) bool { return job == nil })
}

// redriven makes a letter's job what the order asks for. It gives the same each time.
func (o order) redriven(letter bus.Letter, job *pb.Job) *pb.Job {
	path := o.path(letter)
	rerun, moved := path.Runs && job.GetResult() != nil, !path.Runs && path.Target != letter.GetTarget()
	job.Redriven = &pb.Redriven{Redrive: o.GetId(), Letter: letter.Sequence, LetterId: letter.GetId()}
	switch {
	case rerun:
		job.Work = &pb.Job_Event{Event: &pb.Event{Payload: job.GetOrigin().GetPayload()}}
		job.Targets, job.Lanes, job.Progress, job.Origin = nil, nil, nil, nil
	case moved:
		job.Targets, job.Lanes, job.Progress = []string{path.Target}, nil, nil
	}
	if path.Runs {
		job.Redriven.OnlyTarget = path.Target
	}
	// Under the old run id it could meet a stored result, or a generation that is taken, and pass for a repeat.
	if rerun || moved || letter.GetImported() {
		job.RunId, job.Generation = bus.RedrivenRunID(job.GetRedriven()), 0
	}
	return job
}

func (d *drive) launch(key uint64, path Path, letters int64) *pb.Flight {
	if d.progress.Flights == nil {
		d.progress.Flights = map[uint64]*pb.Flight{}
	}
	d.progress.Flights[key] = &pb.Flight{Route: path.Route, Runs: path.Runs, Target: path.Target, Letters: letters}
	return d.progress.Flights[key]
}

func pathOf(flight *pb.Flight) Path {
	return Path{Route: flight.GetRoute(), Runs: flight.GetRuns(), Target: flight.GetTarget()}
}
