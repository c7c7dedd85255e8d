package bus

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// byteBudget bounds the large bodies that are in memory at once.
type byteBudget struct {
	limit int64
	free  *semaphore.Weighted
	// within, if set, is the budget that this one is a share of. Only bodies of several pieces wait
	// for it, so that other routes' huge bodies hold up no ordinary one.
	within *byteBudget
}

func newByteBudget(limit int64, within *byteBudget) *byteBudget {
	return &byteBudget{limit, semaphore.NewWeighted(limit), within}
}

func (b *byteBudget) acquire(ctx context.Context, head *record) (release func(), err error) {
	size := min(b.limit, head.number(headerSize))
	switch {
	case size == 0:
		return func() {}, nil
	case b.within == nil || size <= maxPiece:
		return occupy(ctx, place{b.free, size})
	default:
		return occupy(ctx, place{b.free, size}, place{b.within.free, size})
	}
}
