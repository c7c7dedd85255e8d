package bus

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// maxHoles keeps the broker's list of removed records well under a megabyte.
const maxHoles = 100_000

// Extent says which sequences a stream's records may have.
type Extent struct {
	// Created changes when the store is replaced, after which a sequence means another record.
	Created     time.Time
	First, Last uint64
	// Removed rises with every record that goes.
	Removed uint64
	// Holes are the removed sequences between First and Last, if Listed.
	Holes  []uint64
	Listed bool
}

func extentOf(created time.Time, state jetstream.StreamState) Extent {
	return Extent{Created: created, First: state.FirstSeq, Last: state.LastSeq, Removed: state.LastSeq - state.Msgs}
}

// Counted marks a count of the whole extent.
func (e Extent) Counted() *pb.Counted {
	return &pb.Counted{Last: e.Last, Removed: e.Removed, StreamCreatedAt: timestamppb.New(e.Created)}
}

// Continues reports whether records have only been added since a count.
func (e Extent) Continues(earlier *pb.Counted) bool {
	return earlier.GetStreamCreatedAt().AsTime().Equal(e.Created) && earlier.GetRemoved() == e.Removed && earlier.GetLast() <= e.Last
}

// LetterExtent lists the holes only if Removed is no longer what the caller knows, and they are not too many.
func (b *Bus) LetterExtent(ctx context.Context, knownRemoved uint64) (Extent, error) {
	return use(ctx, b.dead, func(js jetstream.Stream) (Extent, error) {
		info, err := js.Info(ctx)
		listed := err == nil && info.State.LastSeq-info.State.Msgs != knownRemoved && info.State.NumDeleted <= maxHoles
		if listed {
			info, err = js.Info(ctx, jetstream.WithDeletedDetails(true))
		}
		if err != nil {
			return Extent{}, err
		}
		extent := extentOf(info.Created, info.State)
		extent.Holes, extent.Listed = info.State.Deleted, listed
		return extent, nil
	})
}
