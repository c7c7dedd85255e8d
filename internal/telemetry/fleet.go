package telemetry

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/hookline/hookline/internal/status"
)

const (
	// readingsLife bounds what callers, who need no token, can make the broker do.
	readingsLife = 2 * time.Second
	// readTimeout is within the ten seconds that Prometheus gives a scrape.
	readTimeout = 8 * time.Second
)

var errNoBroker = errors.New("it is away, or has no quorum")

// Fleet answers for the whole fleet, from one recent census. It reads only when it is asked.
type Fleet struct {
	read    func(context.Context) (status.Readings, error)
	healthy func() bool

	reading singleflight.Group
	latest  atomic.Pointer[reading]
}

type reading struct {
	status.Readings
	err error
	at  time.Time
}

// NewFleet calls read only while healthy reports true, so that an outage gets a prompt answer.
func NewFleet(read func(context.Context) (status.Readings, error), healthy func() bool) *Fleet {
	return &Fleet{read: read, healthy: healthy}
}

// recent fails rather than give readings that are old. The caller must not change them.
func (f *Fleet) recent() (status.Readings, error) {
	_, _, _ = f.reading.Do("", func() (any, error) {
		if latest := f.latest.Load(); latest == nil || time.Since(latest.at) > readingsLife {
			f.latest.Store(f.renew())
		}
		return struct{}{}, nil
	})
	latest := f.latest.Load()
	return latest.Readings, latest.err
}

func (f *Fleet) renew() *reading {
	if !f.healthy() {
		// Asking that again costs nothing, so this is not kept.
		return &reading{err: errNoBroker}
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	readings, err := f.read(ctx)
	return &reading{readings, err, time.Now()}
}
