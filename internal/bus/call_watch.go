package bus

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const (
	// lookEvery is how long a watcher trusts silence. Announcements can be lost, and workers die.
	lookEvery = 2 * time.Second
	// workerPatience is how long a worker has to answer, before it counts as gone.
	workerPatience = 2 * time.Second
	// announcedBacklog is how far a watcher may lag before it has to ask for what it missed.
	announcedBacklog = 256
)

// Standing is how it stands with a call.
type Standing struct {
	// Entries are those that were asked for, or that are new.
	Entries []*pb.JournalEntry
	// Result is set once the call has ended.
	Result *pb.Job
	// Attended says that a worker is running it.
	Attended bool
	// Last is the latest entry of a call that waits, new or not.
	Last *pb.JournalEntry
}

// Question is what a call that waits has last asked a person. It may have been answered since.
func (s Standing) Question() *pb.Permission { return s.Last.GetAsked() }

// CallStanding asks the store and the call's worker, for the entries from a number on.
func (b *Bus) CallStanding(ctx context.Context, route, id string, from uint64) (standing Standing, err error) {
	if standing.Result, err = b.CallResult(ctx, route, id); standing.Result != nil || err != nil {
		standing.Entries = entriesFrom(standing.Result.GetCall().GetEnd().GetJournal(), from)
		return standing, err
	}
	if standing.Entries, standing.Attended = b.askWorker(ctx, id, from); standing.Attended {
		return standing, nil
	}
	// The worker may have left since the first look.
	if standing.Result, err = b.CallResult(ctx, route, id); standing.Result != nil || err != nil {
		standing.Entries = entriesFrom(standing.Result.GetCall().GetEnd().GetJournal(), from)
		return standing, err
	}
	shelved, err := b.route(route).results.lastJob(ctx, b.shelvedSubject(route, id))
	if entries := shelved.GetEvent().GetCheckpoint().GetJournal(); len(entries) > 0 {
		standing.Entries, standing.Last = entriesFrom(entries, from), entries[len(entries)-1]
	}
	return standing, err
}

func (b *Bus) askWorker(ctx context.Context, id string, from uint64) (entries []*pb.JournalEntry, answered bool) {
	ctx, cancel := context.WithTimeout(ctx, workerPatience)
	defer cancel()
	for {
		var page pb.Journal
		answer, err := b.control.Conn().RequestWithContext(ctx, workerSubject(id), strconv.AppendUint(nil, from, 10))
		if err != nil || proto.Unmarshal(answer.Data, &page) != nil {
			return entries, answered
		}
		entries, answered = append(entries, page.GetEntries()...), true
		if len(answer.Data) < journalPage/2 {
			return entries, true
		}
		from = NextNumber(entries)
	}
}

// Watch follows one call, on any replica.
type Watch struct {
	bus          *Bus
	route, id    string
	subscription *nats.Subscription
	announced    chan []byte
	// stale says that there is news which was not announced, or did not fit.
	stale atomic.Bool
	next  uint64
}

// WatchCall begins at the call's first entry. A watch that begins before the call is accepted is
// fresh, and has nothing to catch up on. Close must be called.
func (b *Bus) WatchCall(route, id string, fresh bool) (w *Watch, err error) {
	w = &Watch{bus: b, route: route, id: id, announced: make(chan []byte, announcedBacklog)}
	w.stale.Store(!fresh)
	w.subscription, err = b.control.Conn().Subscribe(entriesSubject(id), func(msg *nats.Msg) {
		select {
		case w.announced <- msg.Data:
		default:
			w.stale.Store(true)
		}
	})
	return w, err
}

// Close ends the watch.
func (w *Watch) Close() { _ = w.subscription.Unsubscribe() }

// Next returns the news, or how it stands after a few seconds without any. It gives each entry
// once, in order. After an error it may be called again.
func (w *Watch) Next(ctx context.Context) (Standing, error) {
	silence := time.NewTimer(lookEvery)
	defer silence.Stop()
	for len(w.announced) > 0 || !w.stale.Swap(false) {
		var data []byte
		select {
		case data = <-w.announced:
		case <-silence.C:
		case <-ctx.Done():
			return Standing{}, ctx.Err()
		}
		entry := &pb.JournalEntry{}
		if len(data) == 0 || proto.Unmarshal(data, entry) != nil || entry.GetNumber() > w.next {
			break
		}
		if entry.GetNumber() == w.next {
			w.next++
			return Standing{Entries: []*pb.JournalEntry{entry}, Attended: true}, nil
		}
	}
	standing, err := w.bus.CallStanding(ctx, w.route, w.id, w.next)
	if err != nil {
		return Standing{}, errors.Join(err, ctx.Err())
	}
	w.next = max(w.next, NextNumber(standing.Entries))
	return standing, nil
}
