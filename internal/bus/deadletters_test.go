package bus

import (
	"context"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// Redrive revives one letter and removes it, for tests that need no more of package dlq.
func (b *Bus) Redrive(ctx context.Context, id string) error {
	letter, job, err := b.ReadLetter(ctx, id)
	if err == nil {
		err = b.Revive(ctx, []*pb.Job{job})
	}
	if err == nil {
		_, err = b.RemoveLetters(ctx, LetterQuery{}, letter.Sequence, func(l Letter) bool { return l.Sequence == letter.Sequence })
	}
	return err
}
