package bus

import (
	"context"
	"encoding/base64"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"
)

// readPieces joins the pieces of a large job.
func (s *stream) readPieces(ctx context.Context, subject string, size int) ([]byte, error) {
	data := make([]byte, 0, size)
	for after := uint64(0); len(data) < size; {
		piece, err := s.nextBody(ctx, subject, after)
		if err != nil {
			return nil, err
		}
		if piece == nil {
			return nil, fmt.Errorf("%w: only %d of its %d bytes are there", errCorrupt, len(data), size)
		}
		data, after = append(data, piece.data...), piece.sequence
	}
	return data, nil
}

// nextBody is next without headers and the client's JSON decoder, which would be half the cost of a large event.
func (s *stream) nextBody(ctx context.Context, subject string, after uint64) (*record, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q}`, after+1, subject)
	reply, err := hedged(ctx, s.bus, func(ctx context.Context) (*nats.Msg, error) {
		return s.bus.control.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+s.config.Name, request)
	})
	if err != nil {
		return nil, err
	}
	fields := gjson.GetManyBytes(reply.Data, "message.seq", "message.data")
	if !fields[0].Exists() {
		return s.next(ctx, subject, after) // It tells a miss from a refusal.
	}
	data, err := base64.StdEncoding.DecodeString(fields[1].Str)
	return &record{data: data, sequence: fields[0].Uint()}, err
}
