// Package bustest gives tests a bus on a real embedded broker.
package bustest

import (
	"context"
	"testing"

	"github.com/rs/zerolog"

	"github.com/hookline/hookline/internal/bus"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// New returns a bus with the streams of the given routes, which closes with the test.
func New(t testing.TB, routes ...string) *bus.Bus {
	t.Helper()
	b, err := bus.Open(bus.Config{DataDir: t.TempDir()}, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	if err := b.Prepare(t.Context(), routes); err != nil {
		t.Fatal(err)
	}
	return b
}

// Work runs the given stages until the test ends.
func Work(t testing.TB, b *bus.Bus, stages ...bus.Stage) {
	t.Helper()
	workers := b.StartWorkers()
	t.Cleanup(func() { workers.Stop(t.Context()) })
	workers.Apply(stages)
}

// Events consumes a route's events, in the order in which they were stored.
func Events(t testing.TB, b *bus.Bus, route string) <-chan *pb.Job {
	t.Helper()
	events := make(chan *pb.Job)
	Work(t, b, bus.Stage{Route: route, Slots: 1, Ordered: true, Handle: func(ctx context.Context, job *pb.Job) (bus.Outcome, error) {
		select {
		case events <- job:
			return bus.Outcome{}, nil
		case <-ctx.Done():
			return bus.Outcome{}, ctx.Err()
		}
	}})
	return events
}
