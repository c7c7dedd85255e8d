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
	// strainLife is how long the last write speaks for the broker.
	strainLife = time.Second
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
	// wroteAt is in Unix nanoseconds.
	wroteAt atomic.Int64
}

func (s *strain) noteWrite(took time.Duration) {
	mean := s.writeTime.Load()
	// One stall is no strain.
	sample := min(int64(took), 4*mean+int64(time.Millisecond))
	s.writeTime.Store(mean + (sample-mean)/16)
	s.wroteAt.Store(time.Now().UnixNano())
}

// breather is how long a quiet consumer lets its next jobs gather.
func (s *strain) breather() time.Duration {
	wait := time.Duration(s.writeTime.Load() * s.pullers.Load() / pullersPerWrite)
	if wait <= saveInterval || time.Since(time.Unix(0, s.wroteAt.Load())) > strainLife {
		return 0
	}
	return min(wait, maxBreather)
}

// inflow is what one puller knows of the jobs that come to it.
type inflow struct {
	// recent is about the arrivals within the last saveInterval, as of at.
	recent float64
	at     time.Time
	// pending is how many were behind the last.
	pending uint64
}

func (f *inflow) note(meta *jetstream.MsgMetadata) {
	if meta.NumDelivered > 1 {
		f.pending = maxPull // The broker does not count the other jobs of a process that has died.
		return
	}
	f.recent = f.recent*math.Exp(-max(0, meta.Timestamp.Sub(f.at).Seconds())/saveInterval.Seconds()) + 1
	f.at, f.pending = meta.Timestamp, meta.NumPending
}

func (f *inflow) busy() bool { return f.recent >= busyArrivals }

// pullSize lets a quiet consumer's pull end with its backlog, since one that is open cannot be ended safely.
func (f *inflow) pullSize() int {
	if f.busy() {
		return maxPull
	}
	return int(min(max(f.pending, 1), maxPull)) //nolint:gosec // It is at most maxPull.
}

// breathe keeps back the pulls and acks of a quiet consumer that has caught up, so that the broker
// saves them together.
func (p *puller) breathe(ctx context.Context) {
	if p.inflow.busy() || p.inflow.pending > 0 || p.breather() == 0 {
		return
	}
	// A job keeps its slot until its ack, and other processes may want the slot.
	defer p.acks.hold(p.source.slots() / 2)()
	// It ends early if the strain does.
	for began := time.Now(); time.Since(began) < p.breather(); {
		if sleep(ctx, saveInterval) != nil {
			return
		}
	}
}

func (p *puller) breather() time.Duration {
	if !p.patient.Load() {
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
	mu sync.Mutex
	// most is how many may be held now.
	most int
	held []jetstream.Msg
}

func (a *acks) send(msg jetstream.Msg) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.held) < a.most {
		a.held = append(a.held, msg)
	} else {
		_ = msg.Ack()
	}
}

func (a *acks) hold(most int) (release func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.most = most
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, msg := range a.held {
			_ = msg.Ack()
		}
		a.most, a.held = 0, nil
	}
}
