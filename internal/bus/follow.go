package bus

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// follow passes on the header of each record after a sequence, as it is stored, and says whether
// more are known to follow. It ends only with an error, and rather than skip a record.
func (s *stream) follow(ctx context.Context, after uint64, visit func(r *record, more bool)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A restarted broker has forgotten the reader, and may use sequences again.
	defer context.AfterFunc(s.bus.link.Load().ctx, cancel)()
	reader, remove, err := s.headerReader(ctx, "", after)
	if err != nil {
		return err
	}
	defer remove()
	for received := uint64(0); ; {
		page, err := reader.Fetch(scanPage, jetstream.FetchMaxWait(pullWait))
		for err == nil {
			var msg jetstream.Msg
			select {
			case msg = <-page.Messages():
			case <-ctx.Done():
				return ctx.Err()
			}
			if msg == nil {
				err = page.Error()
				break
			}
			r, meta, err := fromMessage(msg)
			if err != nil {
				return err
			}
			if received++; meta.Sequence.Consumer != received {
				return errScanGap
			}
			visit(r, meta.NumPending > 0)
		}
		if err != nil {
			return err
		}
	}
}
