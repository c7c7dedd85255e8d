package bus

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// countMembers counts the events that wait for their group.
func (q queues) countMembers(ctx context.Context) error {
	name := StageName{Route: q.route}
	var waiting pb.WaitingMembers
	if q.bus.askGrouper(ctx, q.route, &waiting, askWaiting) && !waiting.GetBehind() {
		q.note(name, func(b *Backlog) {
			if b.Members = asInt(waiting.GetCount()); b.Members > 0 {
				b.noteAge(waiting.GetOldest().AsTime())
			}
		})
		return nil
	}
	// Some of those after the cursor may be in groups already.
	members := q.stream.subject(kindMember, ">")
	cursor, err := q.stream.groupCursor(ctx)
	if err != nil {
		return err
	}
	first, err := q.stream.next(ctx, members, cursor)
	if first == nil {
		return err
	}
	after := jetstream.ConsumerConfig{FilterSubject: members, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: first.sequence}
	return q.stream.borrow(ctx, after, func(reader jetstream.Consumer) error {
		q.note(name, func(b *Backlog) {
			b.Members, b.Estimated = asInt(reader.CachedInfo().NumPending), true
			b.noteAge(first.time)
		})
		return nil
	})
}
