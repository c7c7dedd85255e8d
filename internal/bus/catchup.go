package bus

import (
	"context"
	"errors"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// A process that dies between storing a job's next record and its ack leaves one of these.
var (
	errAnswered = errors.New("the run's result is stored already")
	errMovedOn  = errors.New("the job's next generation is stored already")
	errBuried   = errors.New("the job's dead letter is stored already")
	errLeftLane = errors.New("the job's lane has moved on")
)

// catchUp looks for what earlier processes have stored of a job. It fails if that is not to be run.
func (b *Bus) catchUp(ctx context.Context, job *pb.Job, maybeSettled bool) (settled error) {
	err := b.persist(ctx, "look for a job's earlier end", func() (err error) {
		for _, trace := range b.traces(job, maybeSettled) {
			var stored *record
			if stored, err = trace.stream.last(ctx, trace.filter); stored != nil || err != nil {
				settled = trace.means
				return err
			}
		}
		if left, err := b.hasLeftLane(ctx, job); left || err != nil {
			settled = errLeftLane
			return err
		}
		if settled = nil; maybeSettled && job.GetEvent() != nil {
			return b.restoreCheckpoint(ctx, job)
		}
		return nil
	})
	if err != nil {
		return errInterrupted
	}
	return settled
}

// trace is a record that shows that a job needs no handler.
type trace struct {
	stream *stream
	filter string
	means  error
}

// traces are in the order in which a job moves, so that a search cannot miss one on its way.
func (b *Bus) traces(job *pb.Job, maybeSettled bool) []trace {
	var traces []trace
	if maybeSettled {
		next := &pb.Job{
			RunId: job.GetRunId(), Targets: job.GetTargets(), Generation: job.GetGeneration() + 1, LaneTicket: job.GetLaneTicket(),
		}
		traces = []trace{
			{b.dead, b.dead.subject(kindLetter, job.GetRoute(), "*", "*", letterID(job), "*"), errBuried},
			{b.waiting, b.waiting.subject("*", job.GetRoute(), generationKey(next), tagOf(job)), errMovedOn},
			{b.stageStream(job), b.stageStream(job).subject("*", generationKey(next), tagOf(job)), errMovedOn},
		}
	}
	if job.GetEvent() != nil && (maybeSettled || job.GetGeneration() > 0) {
		results := b.route(job.GetRoute()).results
		traces = append(traces, trace{results, results.subject("*", job.GetRunId(), tagOf(job)), errAnswered})
	}
	return traces
}

// letterID is never the run id itself, which the letters of several targets share.
func letterID(job *pb.Job) string { return hashToken(generationKey(job), targetOf(job)) }
