package bus

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// inspectors is how many requests one look at the store has under way.
const inspectors = 8

// subjects counts the records of each subject under a filter. The broker answers from memory.
func (s *stream) subjects(ctx context.Context, filter string) (map[string]uint64, error) {
	return use(ctx, s, func(js jetstream.Stream) (map[string]uint64, error) {
		info, err := js.Info(ctx, jetstream.WithSubjectFilter(filter))
		if err != nil {
			return nil, err
		}
		return info.State.Subjects, nil
	})
}

// durables returns the stream's consumers by name, without those of scans.
func (s *stream) durables(ctx context.Context) (map[string]*jetstream.ConsumerInfo, error) {
	return use(ctx, s, func(jetstream.Stream) (map[string]*jetstream.ConsumerInfo, error) {
		all := map[string]*jetstream.ConsumerInfo{}
		list, err := s.bus.list(ctx, "CONSUMER.LIST."+s.config.Name, listRequest{})
		for _, info := range list.Consumers {
			if info.Config.Durable != "" {
				all[info.Name] = info
			}
		}
		// A scan's consumer has one replica, so it may be missing for as long as its node is.
		return all, cmp.Or(err, leaderless(slices.DeleteFunc(list.Missing, func(name string) bool { return !isDurable(name) })))
	})
}

func isDurable(consumer string) bool {
	_, ofStage := consumerTarget(consumer)
	return ofStage || consumer == orderConsumer || consumer == timersConsumer
}

// borrow lends do a consumer that consumes nothing.
func (s *stream) borrow(ctx context.Context, config jetstream.ConsumerConfig, do func(jetstream.Consumer) error) error {
	config.AckPolicy, config.MemoryStorage, config.Replicas, config.InactiveThreshold = jetstream.AckNonePolicy, true, 1, time.Minute
	reader, err := use(ctx, s, func(js jetstream.Stream) (jetstream.Consumer, error) { return js.CreateConsumer(ctx, config) })
	if err != nil {
		return err
	}
	err = do(reader)
	_ = s.bus.control.DeleteConsumer(ctx, s.config.Name, reader.CachedInfo().Name) // Else it expires.
	return err
}

// firstAndCount returns the first record under a filter, if any, and how many there are.
func (s *stream) firstAndCount(ctx context.Context, filter string) (first *record, count int, err error) {
	if first, err = s.next(ctx, filter, 0); first == nil {
		return nil, 0, err
	}
	err = s.borrow(ctx, jetstream.ConsumerConfig{FilterSubject: filter}, func(reader jetstream.Consumer) error {
		count = asInt(reader.CachedInfo().NumPending)
		return nil
	})
	return first, count, err
}

func asInt(count uint64) int { return int(count) } //nolint:gosec // No stream holds that many records.

// ReadHold returns the hold on a model or target, or nil.
func (b *Bus) ReadHold(ctx context.Context, service string) (*pb.Hold, error) {
	hold := &pb.Hold{}
	if _, err := b.ReadState(ctx, holdKey(service), hold); err != nil || hold.GetSince() == nil {
		return nil, err
	}
	return hold, nil
}
