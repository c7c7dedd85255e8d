package bus

import (
	"errors"
	"fmt"
	"time"
)

// Admission is the terms on which an event is stored.
type Admission struct {
	// Key makes two events of a route the same event. Only its hash is stored. Empty means that
	// the event is never a duplicate.
	Key string
	// Window is how long the key is remembered.
	Window time.Duration
	// PerMinute is the route's rate limit over all replicas, or zero for none.
	PerMinute int
}

// The reasons for which Accept stores nothing. Any other error means that the broker did not confirm.
var (
	ErrDuplicate = errors.New("the event is already stored")
	ErrFull      = errors.New("the route has used up its room in the store")
)

// RateError means that the route is over its rate limit.
type RateError struct {
	RetryAfter time.Duration
}

func (e *RateError) Error() string {
	return fmt.Sprintf("over the rate limit for %s", e.RetryAfter.Round(time.Second))
}
