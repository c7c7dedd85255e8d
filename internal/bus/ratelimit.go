package bus

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const (
	// blocksPerLimit makes a block half a percent of the limit, which bounds a replica's error.
	blocksPerLimit = 200
	// blockLife is how long leased tokens may be used after the window counted them.
	blockLife = 10 * time.Second
	// windowSeconds has one second more than a minute, as tokens are counted by whole seconds.
	windowSeconds = 61
)

// limiter holds a route to its rate over all replicas, in a sliding minute. A replica leases
// tokens from the state store in blocks; under a low limit a block is one token.
type limiter struct {
	bus     *Bus
	key     string
	leasing *semaphore.Weighted

	mu        sync.Mutex
	perMinute int
	tokens    int64
	leasedAt  time.Time
	// After a refusal the store is not asked again for a moment.
	askAgainAt, freeAt time.Time
}

func blockSize(perMinute int) int64 { return max(1, int64(perMinute)/blocksPerLimit) }

func scarce(perMinute int) bool { return perMinute > 0 && blockSize(perMinute) == 1 }

func (l *limiter) take(ctx context.Context, perMinute int) error {
	if perMinute == 0 {
		return nil
	}
	if decided, err := l.takeLeased(perMinute); decided {
		return err
	}
	if err := l.leasing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.leasing.Release(1)
	for {
		if decided, err := l.takeLeased(perMinute); decided {
			return err
		}
		if err := l.lease(ctx, perMinute); err != nil {
			return err
		}
	}
}

func (l *limiter) takeLeased(perMinute int) (decided bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch now := time.Now(); {
	case perMinute != l.perMinute:
		return false, nil
	case l.tokens > 0 && now.Sub(l.leasedAt) < blockLife:
		l.tokens--
		return true, nil
	case now.Before(l.askAgainAt):
		return true, &RateError{RetryAfter: l.freeAt.Sub(now)}
	default:
		return false, nil
	}
}

// giveBack returns the token of a request that stored nothing.
func (l *limiter) giveBack(perMinute int) {
	if perMinute > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.tokens++
	}
}

// lease trades what is left of the last block for a new one.
func (l *limiter) lease(ctx context.Context, perMinute int) error {
	l.mu.Lock()
	unused, unusedSince := l.tokens, l.leasedAt.Unix()
	l.tokens = 0
	l.mu.Unlock()

	var (
		window  pb.RateWindow
		granted int64
		now     = time.Now()
	)
	err := l.bus.updateState(ctx, l.key, &window, func() bool {
		taken := make(map[int64]int64)
		maps.Copy(taken, window.GetTaken())
		taken[unusedSince] -= unused
		maps.DeleteFunc(taken, func(second, count int64) bool { return count <= 0 || second <= now.Unix()-windowSeconds })
		free := int64(perMinute)
		for _, count := range taken {
			free -= count
		}
		if granted = max(0, min(free, blockSize(perMinute))); granted > 0 {
			taken[now.Unix()] += granted
		}
		window.Taken = taken
		return granted > 0 || unused > 0
	})
	if err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.perMinute, l.leasedAt, l.askAgainAt = perMinute, now, time.Time{}
	l.tokens += granted
	if granted == 0 {
		l.freeAt = time.Unix(slices.Min(slices.Collect(maps.Keys(window.GetTaken())))+windowSeconds, 0)
		l.askAgainAt = now.Add(min(time.Second, l.freeAt.Sub(now)))
	}
	return nil
}
