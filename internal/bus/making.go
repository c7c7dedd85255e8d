package bus

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const (
	// makers is how many streams and consumers a process has made at once. Each replica of one costs
	// a dozen fsyncs, and hundreds at once would keep a cluster from answering anything else.
	makers = 4
	// routesWait is how long a start on a cluster waits for its routes' streams, and for their sizes.
	routesWait = 2 * time.Second
)

// findOrMake calls create only if find has missed, also after the wait for its turn, in which
// another process may have been quicker.
func findOrMake[T any](ctx context.Context, b *Bus, find, create func(context.Context) (T, error)) (T, error) {
	missed := func(err error) bool {
		return errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound)
	}
	found, err := hedged(ctx, b, find)
	if !missed(err) {
		return found, err
	}
	if err := b.making.Acquire(ctx, 1); err != nil {
		return found, err
	}
	defer b.making.Release(1)
	return hedged(ctx, b, func(ctx context.Context) (T, error) {
		found, err := find(ctx)
		if missed(err) {
			found, err = create(ctx)
		}
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) || errors.Is(err, jetstream.ErrConsumerExists) {
			return find(ctx)
		}
		return found, err
	})
}

func makeStreams(ctx context.Context, streams ...*stream) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(makers)
	for _, s := range streams {
		group.Go(func() error {
			_, err := s.handle(ctx)
			return err
		})
	}
	return group.Wait()
}

// streamsOf lists first the streams that senders wait for. Its order is random, so that processes
// which start together share the work.
func (b *Bus) streamsOf(routes []string) []*stream {
	var events, results []*stream
	for _, i := range rand.Perm(len(routes)) {
		streams := b.route(routes[i])
		events, results = append(events, streams.events), append(results, streams.results)
	}
	return append(events, results...)
}

// beginStreams leaves a cluster to finish in the background. Meanwhile a route's first event makes
// its stream, and a route whose stream has no leader keeps no other from starting.
func beginStreams(ctx context.Context, streams []*stream) error {
	made := make(chan error, 1)
	go func() { made <- makeStreams(ctx, streams...) }()
	select {
	case err := <-made:
		return err
	case <-time.After(routesWait):
		return nil
	}
}

// begin takes a cluster's first measurement, which is slow while any process has streams made. It
// then goes on as if the store were empty, until the first reservation has had it measured.
func (l *ledger) begin(ctx context.Context) error {
	var shares pb.Shares
	if _, err := l.bus.ReadState(ctx, sharesKey, &shares); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, routesWait)
	defer cancel()
	if err := l.renew(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	capacity := cmp.Or(shares.GetCapacity(), l.bus.assumedCapacity())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.usage = cmp.Or(l.usage, &usage{
		capacity: capacity, results: map[string]int64{},
		live: newQuota(capacity/100*livePercent, 1), dead: newQuota(capacity/100*deadPercent, 1),
	})
	return nil
}
