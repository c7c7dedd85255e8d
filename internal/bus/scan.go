package bus

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const scanPage = 1000

var errScanGap = errors.New("the broker's answer had a gap")

// scan yields the headers of the records after a sequence that match the filter, as far as the
// stream went when it began. It consumes nothing, and ends with an error rather than skip a record.
func (s *stream) scan(ctx context.Context, filter string, after uint64) iter.Seq2[*record, error] {
	return func(yield func(*record, error) bool) {
		if err := s.scanInto(ctx, filter, after, func(r *record) bool { return yield(r, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

func (s *stream) scanInto(ctx context.Context, filter string, after uint64, visit func(*record) bool) error {
	state, err := s.info(ctx)
	if err != nil || state.Msgs == 0 || state.LastSeq <= after {
		return err
	}
	reader, remove, err := s.headerReader(ctx, filter, after)
	if err != nil {
		return err
	}
	defer remove()

	for received := uint64(0); ctx.Err() == nil; {
		page, err := reader.FetchNoWait(scanPage)
		if err != nil {
			return err
		}
		before := received
		for msg := range page.Messages() {
			r, meta, err := fromMessage(msg)
			if err != nil {
				return err
			}
			if received++; meta.Sequence.Consumer != received {
				return errScanGap
			}
			if after = r.sequence; r.sequence > state.LastSeq || !visit(r) {
				return nil
			}
		}
		if err := page.Error(); err != nil {
			return err
		}
		if received-before == scanPage {
			continue
		}
		done, err := scanIsComplete(ctx, reader, received)
		if done {
			done, err = s.awaitReplica(ctx, reader, filter, after, state.LastSeq)
		}
		if done || err != nil {
			return err
		}
	}
	return ctx.Err()
}

// awaitReplica reports whether the leader agrees that no record between two sequences matches. If one
// does, the reader is on a replica that lags, and it waits for that to have more.
func (s *stream) awaitReplica(ctx context.Context, reader jetstream.Consumer, filter string, after, upTo uint64) (complete bool, _ error) {
	if after == upTo || !s.bus.clustered.Load() {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for {
		if unseen, err := s.next(ctx, filter, after); unseen == nil || unseen.sequence > upTo {
			return err == nil, err
		}
		if info, err := reader.Info(ctx); err != nil || info.NumPending > 0 {
			return false, err
		}
		if sleep(ctx, 10*time.Millisecond) != nil {
			return false, errScanGap
		}
	}
}

// headerReader makes a consumer of headers that consumes nothing.
func (s *stream) headerReader(ctx context.Context, filter string, after uint64) (_ jetstream.Consumer, remove func(), _ error) {
	reader, err := use(ctx, s, func(js jetstream.Stream) (jetstream.Consumer, error) {
		return js.CreateConsumer(ctx, jetstream.ConsumerConfig{
			FilterSubject:     filter,
			DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
			OptStartSeq:       after + 1,
			AckPolicy:         jetstream.AckNonePolicy,
			HeadersOnly:       true,
			MemoryStorage:     true,
			Replicas:          1,
			InactiveThreshold: 10 * time.Minute,
		})
	})
	if err != nil {
		return nil, nil, err
	}
	name := reader.CachedInfo().Name
	return reader, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = s.bus.control.DeleteConsumer(ctx, s.config.Name, name) // Else it expires.
	}, nil
}

// scanIsComplete tells the end of the stream from a page that was lost on its way.
func scanIsComplete(ctx context.Context, reader jetstream.Consumer, received uint64) (bool, error) {
	info, err := reader.Info(ctx)
	if err != nil {
		return false, err
	}
	if info.Delivered.Consumer != received {
		return false, errScanGap
	}
	return info.NumPending == 0, nil
}

func fromMessage(msg jetstream.Msg) (*record, *jetstream.MsgMetadata, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return nil, nil, err
	}
	return &record{
		subject: msg.Subject(), header: msg.Headers(), data: msg.Data(), sequence: meta.Sequence.Stream, time: meta.Timestamp,
	}, meta, nil
}

// storedSize is about what a scanned record takes on disk.
func (r *record) storedSize() int64 {
	const framing, headerLine = 46, len(": \r\n")
	size := framing + len(r.subject)
	for key, values := range r.header {
		if key != nats.MsgSize {
			size += len(key) + len(values[0]) + headerLine
		}
	}
	return int64(size) + r.number(nats.MsgSize)
}
