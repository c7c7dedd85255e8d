package bus

import (
	"context"
	"strconv"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// stageStream is where a job's stage finds it.
func (b *Bus) stageStream(job *pb.Job) *stream {
	if job.GetResult() != nil {
		return b.route(job.GetRoute()).results
	}
	return b.route(job.GetRoute()).events
}

func entryKind(job *pb.Job) string {
	if job.GetOrderKey() != "" && job.GetLaneTicket() == 0 {
		return kindOrdered
	}
	return kindJob
}

// generationKey is the same for every copy of one generation, which makes each write repeatable.
// The first result of a run has the run id itself, so that it can be looked up.
func generationKey(job *pb.Job) string {
	if job.GetGeneration() == 0 {
		return job.GetRunId()
	}
	return hashToken(job.GetRunId(), targetOf(job),
		strconv.FormatUint(uint64(job.GetGeneration()), 10), strconv.FormatUint(job.GetLaneTicket(), 10))
}

// targetOf is the target of a job that has been narrowed to one, and empty for an event.
func targetOf(job *pb.Job) string {
	if len(job.GetTargets()) == 0 {
		return ""
	}
	return job.GetTargets()[0]
}

// Enter puts a job before its stage: an event before the workers, a result before its targets.
// A generation that is there already is not stored again.
func (b *Bus) Enter(ctx context.Context, job *pb.Job) error {
	s := b.stageStream(job)
	return s.putOnce(ctx, &record{subject: s.subject(entryKind(job), generationKey(job))}, job)
}

// resultOf is the first generation of the job that delivers an event's result.
func resultOf(event *pb.Job, result *pb.Result, targets []string) *pb.Job {
	return &pb.Job{
		RunId:      event.GetRunId(),
		Route:      event.GetRoute(),
		DeliveryId: event.GetDeliveryId(),
		EventType:  event.GetEventType(),
		AcceptedAt: event.GetAcceptedAt(),
		OrderKey:   event.GetOrderKey(),
		Awaited:    event.GetAwaited(),
		Targets:    targets,
		Work:       &pb.Job_Result{Result: result},
	}
}

func (b *Bus) hasResult(ctx context.Context, event *pb.Job) (bool, error) {
	results := b.route(event.GetRoute()).results
	stored, err := results.last(ctx, results.subject("*", event.GetRunId()))
	return stored != nil, err
}
