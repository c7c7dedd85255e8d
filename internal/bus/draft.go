package bus

import (
	"context"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// ReadDraft returns the job that approving a draft would send on its way.
func (b *Bus) ReadDraft(ctx context.Context, id string) (*pb.Job, error) {
	_, job, err := b.readParked(ctx, id)
	return job.GetEvent().GetDraft(), err
}
