package bus

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// maxHoles keeps the broker's list of removed records well under a megabyte.
const maxHoles = 100_000

// LetterExtent says which sequences the dead letters may have.
type LetterExtent struct {
	// Created changes when the store is replaced, after which a sequence means another letter.
	Created     time.Time
	First, Last uint64
	// Removed rises with every record that goes.
	Removed uint64
	// Holes are the removed sequences between First and Last, if Listed.
	Holes  []uint64
	Listed bool
}

// LetterExtent lists the holes only if Removed is no longer what the caller knows, and they are not too many.
func (b *Bus) LetterExtent(ctx context.Context, knownRemoved uint64) (LetterExtent, error) {
	return use(ctx, b.dead, func(js jetstream.Stream) (LetterExtent, error) {
		info, err := js.Info(ctx)
		listed := err == nil && info.State.LastSeq-info.State.Msgs != knownRemoved && info.State.NumDeleted <= maxHoles
		if listed {
			info, err = js.Info(ctx, jetstream.WithDeletedDetails(true))
		}
		if err != nil {
			return LetterExtent{}, err
		}
		state := info.State
		return LetterExtent{info.Created, state.FirstSeq, state.LastSeq, state.LastSeq - state.Msgs, state.Deleted, listed}, nil
	})
}
