package bus

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// The broker saves a consumer's state after each delivery and ack, up to ten times a second, and a
// save costs it several writes. With hundreds of consumers that each get a few jobs a second, saving
// is most of its work. So while it is slow, each of them takes its jobs in bursts.

const (
	saveInterval = 100 * time.Millisecond
	maxBreather  = 2 * time.Second
	// pullersPerWrite is how many pullers make a breather as long as one write.
	pullersPerWrite = 25
	// busyArrivals is the jobs in one saveInterval from which a consumer's saves are cheap enough.
	busyArrivals = 8
)

// strain is how hard the broker finds this process's work.
type strain struct {
	pullers atomic.Int64
	// writeTime is a moving mean. Of two updates at once one may be lost, which does no harm.
	writeTime atomic.Int64
}

func (s *strain) noteWrite(took time.Duration) {
	mean := s.writeTime.Load()
	s.writeTime.Store(mean + (int64(took)-mean)/16)
}

// breather is how long a quiet consumer lets its next jobs gather.
func (s *strain) breather() time.Duration {
	if wait := time.Duration(s.writeTime.Load() * s.pullers.Load() / pullersPerWrite); wait > saveInterval {
		return min(wait, maxBreather)
	}
	return 0
}

// inflow is what one puller knows of the jobs that come to it.
type inflow struct {
	// recent is about the arrivals within the last saveInterval, as of at.
	recent float64
	at     time.Time
	// pending is how many were behind the last.
	pending uint64
}

func (f *inflow) note(stored time.Time, pending uint64) {
	f.recent = f.recent*math.Exp(-max(0, stored.Sub(f.at).Seconds())/saveInterval.Seconds()) + 1
	f.at, f.pending = stored, pending
}

func (f *inflow) busy() bool { return f.recent >= busyArrivals }

// pullSize lets a quiet consumer's pull end with its backlog, since one that is open cannot be ended safely.
func (f *inflow) pullSize() int {
	if f.busy() {
		return maxPull
	}
	return int(min(max(f.pending, 1), maxPull))
}

// breathe keeps back the pulls and acks of a quiet consumer that has caught up, so that the broker
// saves them together.
func (p *puller) breathe(ctx context.Context) {
	if p.inflow.busy() || p.inflow.pending > 0 || p.breather() == 0 {
		return
	}
	defer p.acks.hold()()
	// It ends early if the strain does.
	for began := time.Now(); time.Since(began) < p.breather(); {
		if sleep(ctx, saveInterval) != nil {
			return
		}
	}
}

func (p *puller) breather() time.Duration {
	if p.hurried.Load() {
		return 0
	}
	// No lease is renewed for an ack that is kept back.
	b := p.stream.bus
	return min(b.strain.breather(), time.Duration(b.cfg.AckWait)/2)
}

// isHurried reports whether a caller, or the next job of its key or destination, may be waiting for a job.
func isHurried(job *pb.Job) bool {
	return job.GetAwaited() || job.GetCall() != nil || job.GetOrderKey() != "" || job.GetLaneTicket() != 0
}

// acks go to the broker at once, unless they are held.
type acks struct {
	mu      sync.Mutex
	holding bool
	held    []jetstream.Msg
}

func (a *acks) send(msg jetstream.Msg) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.holding {
		a.held = append(a.held, msg)
	} else {
		_ = msg.Ack()
	}
}

func (a *acks) hold() (release func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.holding = true
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, msg := range a.held {
			_ = msg.Ack()
		}
		a.holding, a.held = false, nil
	}
}
