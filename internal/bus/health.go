package bus

import (
	"context"
	"sync"
	"time"
)

// healthKey is one document for the whole fleet, which nobody reads.
const healthKey = "health"

// healthCheck spares the broker a request for each probe.
type healthCheck struct {
	mu      sync.Mutex
	at      time.Time
	healthy bool
}

// Healthy reports whether events can be stored. Only a write shows that: a broker that is full, or
// lets this user write nothing, still answers.
func (b *Bus) Healthy() bool {
	return b.passes(&b.storing, func(ctx context.Context) error {
		_, err := b.state.put(ctx, &record{subject: b.state.subject(healthKey)})
		return err
	})
}

// Answers reports whether the broker answers. That is enough for the roles that make room in a full one.
func (b *Bus) Answers() bool {
	return b.passes(&b.answering, func(ctx context.Context) error {
		_, err := b.control.AccountInfo(ctx)
		return err
	})
}

func (b *Bus) passes(check *healthCheck, try func(context.Context) error) bool {
	if !b.prepared.Load() || !b.connected() {
		return false
	}
	check.mu.Lock()
	defer check.mu.Unlock()
	if time.Since(check.at) > 500*time.Millisecond {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		check.healthy = try(ctx) == nil
		check.at = time.Now()
	}
	return check.healthy
}
