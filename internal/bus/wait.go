package bus

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"
)

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// backoff doubles from first up to limit. It gives up to a quarter less, so that jobs which
// failed together do not return together.
func backoff(first, limit time.Duration, tries uint32) time.Duration {
	full := min(limit, first<<min(tries, 20))
	return full - rand.N(full/4) //nolint:gosec // Jitter needs no secrecy.
}

// persist calls do until it succeeds or ctx ends. A job keeps its slot meanwhile, so a broker
// that takes nothing pushes back on the stage.
func (b *Bus) persist(ctx context.Context, what string, do func() error) error {
	for tries := uint32(0); ; tries++ {
		err := do()
		if err == nil {
			return nil
		}
		if ctx.Err() == nil && tries == 2 && b.connected() {
			b.troubles.warn(zerolog.Ctx(ctx), err, "cannot "+what+"; still trying")
		}
		if sleep(ctx, backoff(50*time.Millisecond, time.Second, tries)) != nil {
			return err
		}
	}
}

// troubles logs each kind of trouble at most every ten seconds, however many jobs meet it.
type troubles struct {
	limits registry[string, *rate.Sometimes]
}

func (t *troubles) warn(log *zerolog.Logger, err error, message string) {
	limit := t.limits.get(message, func() *rate.Sometimes { return &rate.Sometimes{Interval: 10 * time.Second} })
	limit.Do(func() { log.Warn().Err(err).Msg(message) })
}
