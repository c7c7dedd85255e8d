package bus

import (
	"context"
	"math"
	"testing"

	"github.com/hookline/hookline/internal/fault"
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

func TestRemovingAllLettersSparesThePiecesOfOneOnItsWay(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	_, err := b.dead.put(t.Context(), &record{subject: b.dead.subject(kindPiece, route, "large")})
	must(t, err)
	must(t, b.Reject(t.Context(), event("small", "small"), fault.New(fault.Permanent, fault.Rejected, "no")))
	count, err := b.RemoveLetters(t.Context(), LetterQuery{}, math.MaxUint64, func(Letter) bool { return true })
	must(t, err)
	if left := kinds(t, b.dead); count != 1 || left[kindPiece] != 1 || left[kindLetter] != 0 {
		t.Errorf("%d were removed, and %v are left", count, left)
	}
}
