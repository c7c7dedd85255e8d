package bus

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

func (b *Bus) savedSubject(job *pb.Job) string {
	return b.waiting.subject(kindSaved, job.GetRoute(), job.GetRunId(), tagOf(job))
}

// SaveCheckpoint stores the checkpoint in a running event's job, and raises its revision. If the
// process dies, the job's next handler finds it there. It waits out an outage of the broker.
func (b *Bus) SaveCheckpoint(ctx context.Context, job *pb.Job) error {
	checkpoint := job.GetEvent().GetCheckpoint()
	checkpoint.Revision++
	if journal := b.Journal(job); journal != nil {
		checkpoint.Journal = journal.all()
	}
	saved := &pb.Job{Route: job.GetRoute(), Work: &pb.Job_Event{Event: &pb.Event{Checkpoint: checkpoint}}}
	if _, err := proto.Marshal(saved); err != nil {
		return fmt.Errorf("encode the checkpoint: %w", err)
	}
	return b.persist(ctx, "store a checkpoint", func() error {
		sequence, err := b.waiting.putJob(ctx, &record{subject: b.savedSubject(job)}, saved)
		if err != nil {
			return err
		}
		return b.dropCheckpoints(ctx, job, sequence)
	})
}

// restoreCheckpoint gives a job the checkpoint that a dead process saved for it, if that is later.
func (b *Bus) restoreCheckpoint(ctx context.Context, job *pb.Job) error {
	head, err := b.waiting.last(ctx, b.savedSubject(job))
	if head == nil {
		return err
	}
	saved, err := b.waiting.readJob(ctx, head)
	if errors.Is(err, errCorrupt) {
		return nil // Paying for those steps again beats losing the event.
	}
	if later := saved.GetEvent().GetCheckpoint(); later.GetRevision() > job.GetEvent().GetCheckpoint().GetRevision() {
		job.GetEvent().Checkpoint = later
	}
	return err
}

// dropCheckpoints removes a run's saved checkpoints from before a sequence.
func (b *Bus) dropCheckpoints(ctx context.Context, job *pb.Job, before uint64) error {
	for {
		old, err := b.waiting.next(ctx, b.savedSubject(job), 0)
		if old == nil || old.sequence >= before {
			return err
		}
		if err := b.waiting.remove(ctx, old); err != nil {
			return err
		}
	}
}
