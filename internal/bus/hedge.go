package bus

import (
	"context"
	"time"
)

const hedgeAfter = time.Second

// hedged sends a request that is safe to repeat, and again each second until one is answered. On a
// cluster nobody answers one that comes while a stream is being made, or its leader has just died,
// so the sender would else sit out its whole timeout.
func hedged[T any](ctx context.Context, b *Bus, ask func(context.Context) (T, error)) (T, error) {
	if !b.clustered.Load() {
		return ask(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	type answer struct {
		value T
		err   error
	}
	first := make(chan answer, 1)
	again := time.NewTicker(hedgeAfter)
	defer again.Stop()
	for {
		go func() {
			value, err := ask(ctx)
			select {
			case first <- answer{value, err}:
			default:
			}
		}()
		select {
		case got := <-first:
			return got.value, got.err
		case <-again.C:
		}
	}
}
