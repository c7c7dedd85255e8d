package bus

import (
	"context"

	"golang.org/x/sync/semaphore"
)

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
