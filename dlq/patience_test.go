package dlq

import "time"

// SetPatience shortens the wait for a service that is broken or paused.
func (q *Queue) SetPatience(patience time.Duration) { q.patience = patience }
