package bus

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// An id whose window lasts must outlive its record. The trimmer has it archived. Until every ingress
// is sure to know that, it also carries the id to the stream's end, where a write's guard finds it.

// carryStep is how many ids are in memory at once.
const carryStep = 5000

// keepID sees to the id of a record that is about to go.
func (t *trimmer) keepID(ctx context.Context, r *record) {
	if !r.timeIn(headerUntil).After(t.now) {
		return
	}
	id := t.stream.idOf(r)
	since, archived := t.archivedSince(ctx, r)
	if archived && t.now.Sub(since) > archiveGrace {
		return
	}
	if !archived && t.now.Sub(id.accepted) > minWindow {
		t.forgotten = later(t.forgotten, id.accepted)
		return
	}
	tokens := t.stream.tokens(r.subject)
	seen := &record{subject: t.stream.subject(kindSeen, tokens[1], tokens[2]), sequence: r.sequence}
	seen.setTime(headerUntil, id.until)
	seen.setTime(headerAccepted, id.accepted)
	if archived {
		seen.setTime(headerArchived, since)
	}
	t.goal.bytes += seen.storedSize()
	t.carried = append(t.carried, seen)
}

// archivedSince archives the id if need be. The trim goes on if that fails, as a full broker takes no page.
func (t *trimmer) archivedSince(ctx context.Context, r *record) (_ time.Time, archived bool) {
	if r.number(headerArchived) != 0 {
		return r.timeIn(headerArchived), true
	}
	if r.sequence > t.mark.upTo && t.archiveErr == nil {
		t.mark, t.archiveErr = t.stream.bus.route(t.route).archive(ctx, r.sequence)
	}
	return t.mark.since, r.sequence <= t.mark.upTo
}

// carry stores the ids of the records before the cut.
func (t *trimmer) carry(ctx context.Context) error {
	cut, below := t.cut(), len(t.carried)
	if kept := slices.IndexFunc(t.carried, func(seen *record) bool { return seen.sequence >= cut }); kept >= 0 {
		below = kept
	}
	err := t.stream.putAll(ctx, t.carried[:below])
	if errors.Is(err, ErrFull) {
		// The broker itself is full and takes nothing until something goes, so here the purge is first.
		if err = t.stream.purge(ctx, jetstream.WithPurgeSequence(cut)); err == nil {
			err = t.stream.putAll(ctx, t.carried[:below])
		}
	}
	t.carried = slices.Clone(t.carried[below:])
	return err
}
