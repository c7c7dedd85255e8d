package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

// requestTimeout bounds one request to the broker.
const requestTimeout = 5 * time.Second

// stream is a JetStream stream that is made on first use, and again if it vanishes.
type stream struct {
	bus    *Bus
	config jetstream.StreamConfig
	root   string

	making    *semaphore.Weighted
	made      atomic.Pointer[madeStream]
	committer committer
}

type madeStream struct {
	jetstream.Stream
	replicated bool
}

func (b *Bus) newStream(config jetstream.StreamConfig) *stream {
	s := &stream{
		bus:    b,
		config: config,
		root:   strings.TrimSuffix(config.Subjects[0], ">"),
		making: semaphore.NewWeighted(1),
	}
	s.committer = committer{stream: s, inFlight: semaphore.NewWeighted(maxInFlight)}
	return s
}

func (s *stream) handle(ctx context.Context) (*madeStream, error) {
	if made := s.made.Load(); made != nil {
		return made, nil
	}
	if err := s.making.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.making.Release(1)
	if made := s.made.Load(); made != nil {
		return made, nil
	}
	found, err := s.findOrCreate(ctx)
	if err != nil {
		return nil, fmt.Errorf("make stream %s: %w", s.config.Name, err)
	}
	config := found.CachedInfo().Config
	if stored := config.Metadata[formatKey]; stored != format {
		return nil, unfit("stream %s has format %q and this hookline reads format %s; run the version that made it, or a later one",
			s.config.Name, stored, format)
	}
	made := &madeStream{Stream: found, replicated: config.Replicas > 1}
	s.made.Store(made)
	return made, nil
}

// findOrCreate leaves an existing stream as it is, since an operator may have scaled it.
func (s *stream) findOrCreate(ctx context.Context) (jetstream.Stream, error) {
	js, config := s.bus.control, s.config
	config.Replicas = s.bus.replicas()
	found, err := findOrMake(ctx, s.bus,
		func(ctx context.Context) (jetstream.Stream, error) { return js.Stream(ctx, config.Name) },
		func(ctx context.Context) (jetstream.Stream, error) { return js.CreateStream(ctx, config) })
	if hasCode(err, codeReplicasNeedCluster) {
		return nil, unfit("%w; unset HOOKLINE_NATS_REPLICAS for a single server", err)
	}
	return found, err
}

// use calls do with the stream. If the stream has vanished, the next use makes it again.
func use[T any](ctx context.Context, s *stream, do func(jetstream.Stream) (T, error)) (T, error) {
	made, err := s.handle(ctx)
	if err != nil {
		var none T
		return none, err
	}
	result, err := do(made)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		s.made.CompareAndSwap(made, nil)
	}
	return result, err
}

// query is use for a request that is safe to repeat.
func query[T any](ctx context.Context, s *stream, ask func(context.Context, jetstream.Stream) (T, error)) (T, error) {
	return use(ctx, s, func(js jetstream.Stream) (T, error) {
		return hedged(ctx, s.bus, func(ctx context.Context) (T, error) { return ask(ctx, js) })
	})
}

// last returns the latest record that matches the filter, or nil. Like next it asks the stream's
// leader, so a miss is true.
func (s *stream) last(ctx context.Context, filter string) (*record, error) {
	return found(query(ctx, s, func(ctx context.Context, js jetstream.Stream) (*jetstream.RawStreamMsg, error) {
		return js.GetLastMsgForSubject(ctx, filter)
	}))
}

// next returns the first record after a sequence that matches the filter, or nil.
func (s *stream) next(ctx context.Context, filter string, after uint64) (*record, error) {
	return found(query(ctx, s, func(ctx context.Context, js jetstream.Stream) (*jetstream.RawStreamMsg, error) {
		return js.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(filter))
	}))
}

func found(msg *jetstream.RawStreamMsg, err error) (*record, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil //nolint:nilnil // A miss is an answer.
	}
	if err != nil {
		return nil, err
	}
	return &record{subject: msg.Subject, header: msg.Header, data: msg.Data, sequence: msg.Sequence, time: msg.Time}, nil
}

func (s *stream) info(ctx context.Context) (jetstream.StreamState, error) {
	return query(ctx, s, func(ctx context.Context, js jetstream.Stream) (jetstream.StreamState, error) {
		info, err := js.Info(ctx)
		if err != nil {
			return jetstream.StreamState{}, err
		}
		return info.State, nil
	})
}

func (s *stream) purge(ctx context.Context, what jetstream.StreamPurgeOpt) error {
	_, err := use(ctx, s, func(js jetstream.Stream) (struct{}, error) { return struct{}{}, js.Purge(ctx, what) })
	return err
}

// remove deletes a record and then its pieces. A record that is gone already is no error.
func (s *stream) remove(ctx context.Context, r *record) error {
	_, err := use(ctx, s, func(js jetstream.Stream) (struct{}, error) { return struct{}{}, js.DeleteMsg(ctx, r.sequence) })
	if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
		// The client drops the broker's error code, so look whether the record is still there.
		var left *record
		if left, err = s.next(ctx, r.subject, r.sequence-1); left != nil && left.sequence == r.sequence {
			return fmt.Errorf("the broker did not delete record %d of %s", r.sequence, s.config.Name)
		}
	}
	if pieces := r.header.Get(headerPieces); err == nil && pieces != "" {
		return s.purge(ctx, jetstream.WithPurgeSubject(pieces))
	}
	return err
}

// The broker's error codes that the client has no name for.
const (
	codeAccountFull         jetstream.ErrorCode = 10002
	codeNoSuitablePeers     jetstream.ErrorCode = 10005
	codeServerFull          jetstream.ErrorCode = 10023
	codeStorageExceeded     jetstream.ErrorCode = 10047
	codeReplicasNeedCluster jetstream.ErrorCode = 10074
	codeStreamFull          jetstream.ErrorCode = 10077
	codeStreamLimit         jetstream.ErrorCode = 10122
	codeStillCommitting     jetstream.ErrorCode = 10164
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode)
}
