package bus

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

func TestOnlyManyPullersOnASlowBrokerTakeBreathers(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		pullers         int64
		writeTime, want time.Duration
	}{
		{3, 200 * time.Millisecond, 0},
		{400, 2 * time.Millisecond, 0},
		{400, 50 * time.Millisecond, 800 * time.Millisecond},
		{400, time.Second, maxBreather},
	} {
		var s strain
		s.pullers.Store(c.pullers)
		for range 1000 {
			s.noteWrite(c.writeTime)
		}
		if got := s.breather().Round(time.Millisecond); got != c.want {
			t.Errorf("%d pullers and writes of %s give %s, want %s", c.pullers, c.writeTime, got, c.want)
		}
	}
}

func TestOneStallOrOldWritesAreNoStrain(t *testing.T) {
	t.Parallel()
	var s strain
	s.pullers.Store(400)
	for range 100 {
		s.noteWrite(2 * time.Millisecond)
	}
	if s.noteWrite(5 * time.Second); s.breather() != 0 {
		t.Errorf("one stall gives %s", s.breather())
	}
	s.writeTime.Store(int64(time.Second))
	if s.wroteAt.Store(time.Now().Add(-time.Minute).UnixNano()); s.breather() != 0 {
		t.Errorf("the writes of a minute ago give %s", s.breather())
	}
}

func TestAQuietConsumerPullsItsBacklogAndABusyOneAhead(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		gap                 time.Duration
		pending, deliveries uint64
		want                int
	}{{time.Second, 0, 1, 1}, {time.Second, 5, 1, 5}, {time.Second, 5000, 1, maxPull}, {time.Millisecond, 0, 1, maxPull}, {time.Second, 0, 2, maxPull}} {
		var f inflow
		for i := range 100 {
			f.note(&jetstream.MsgMetadata{Timestamp: time.Unix(0, 0).Add(time.Duration(i) * c.gap), NumPending: c.pending, NumDelivered: c.deliveries})
		}
		if got := f.pullSize(); got != c.want {
			t.Errorf("a job every %s with %d pending pulls %d, want %d", c.gap, c.pending, got, c.want)
		}
	}
}

// strained runs a stage as one of very many, on a slow broker.
func strained(t *testing.T, stage Stage) (*Bus, *Workers, *puller) {
	b := open(t, Config{})
	b.strain.pullers.Store(1_000_000)
	b.strain.noteWrite(time.Second)
	var writing sync.WaitGroup
	writing.Go(func() {
		for sleep(t.Context(), time.Millisecond) == nil {
			b.strain.noteWrite(time.Second)
		}
	})
	t.Cleanup(writing.Wait)
	workers := b.StartWorkers()
	workers.Apply([]Stage{stage})
	t.Cleanup(func() { workers.Stop(t.Context()) })
	return b, workers, workers.stages[stageKey{route, ""}].puller
}

func (a *acks) isHolding() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.most > 0
}

func TestJobsThatGatherInABreatherRunOnceAndAStopSendsTheirAcks(t *testing.T) {
	t.Parallel()
	var runs calls
	finish := make(chan struct{})
	b, workers, p := strained(t, runs.stage("", func(context.Context, *pb.Job) error { <-finish; return nil }))
	accept(t, b, "a")
	eventually(t, "a breather", p.acks.isHolding)
	accept(t, b, "b", "c")
	runs.await(t, 3)
	eventually(t, "the next breather", p.acks.isHolding)
	close(finish)
	workers.Stop(context.WithoutCancel(t.Context()))
	awaitIdle(t, b, "")
	runs.wantExactly(t, "a", "b", "c")
}

func TestAStageThatSomeoneWaitsForTakesNoBreather(t *testing.T) {
	t.Parallel()
	var runs calls
	b, workers, p := strained(t, runs.stage("", nil))
	before := p.breather()
	job := event("a", "a")
	job.Awaited = true
	must(t, b.Accept(t.Context(), job, byID("a")))
	runs.await(t, 1)
	accept(t, b, "b")
	if runs.await(t, 2); before == 0 || p.breather() != 0 {
		t.Errorf("the breather went from %s to %s", before, p.breather())
	}
	if gate := workers.gates[p.stream].puller; gate.breather() != 0 {
		t.Errorf("the lanes' gate takes %s", gate.breather())
	}
}
