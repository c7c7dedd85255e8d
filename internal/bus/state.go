package bus

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
)

// The state store keeps one document under each key. It is a plain stream and not a KV bucket,
// because a bucket's reads may come from a follower that lags. A key is subject tokens with dots
// between them, the first of which names the kind of document.

// KeyToken makes one token of a key from any text, which cannot be read back from it.
func KeyToken(parts ...string) string { return hashToken(parts...) }

// ReadState fills doc, and returns its revision. A missing document is empty, with revision zero.
func (b *Bus) ReadState(ctx context.Context, key string, doc proto.Message) (uint64, error) {
	proto.Reset(doc)
	stored, err := b.state.last(ctx, b.state.subject(key))
	if stored == nil {
		return 0, err
	}
	if err := proto.Unmarshal(stored.data, doc); err != nil {
		return 0, fmt.Errorf("read state %s: %w", key, err)
	}
	return stored.sequence, nil
}

// UpdateState reads doc, calls change, and stores doc if change says so. When another process got
// there first, it starts again.
func (b *Bus) UpdateState(ctx context.Context, key string, doc proto.Message, change func() (store bool)) error {
	subject := b.state.subject(key)
	for {
		revision, err := b.ReadState(ctx, key, doc)
		if err != nil || !change() {
			return err
		}
		data, err := proto.Marshal(doc)
		if err != nil {
			return err
		}
		_, err = b.state.put(ctx, &record{subject: subject, data: data, guard: subject, replaces: revision})
		if !errors.Is(err, errTaken) {
			return err
		}
		if err := sleep(ctx, rand.N(2*time.Millisecond)); err != nil { //nolint:gosec // It only parts two writers.
			return err
		}
	}
}

// DeleteState removes a document.
func (b *Bus) DeleteState(ctx context.Context, key string) error {
	return b.state.purge(ctx, jetstream.WithPurgeSubject(b.state.subject(key)))
}
