package bus

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const (
	// retention is how long finished records are kept while there is room.
	retention = 72 * time.Hour
	// minWindow is how long an id is remembered even without room.
	minWindow = time.Hour
	// maxRecords bounds the broker's memory and its recovery time, which grow with each subject.
	maxRecords = 1_000_000
	// carryStep is how many ids are in memory at once.
	carryStep = 5000
	// purgeStep is large, since after each purge the broker takes no write until it has saved the stream's whole index.
	purgeStep = 50_000
)

// trimGoal is what a trim should remove, of what is finished.
type trimGoal struct {
	// before takes all that is older.
	before time.Time
	bytes  int64
	// records are taken only beyond minWindow, since an id that is carried on saves none.
	records uint64
}

// trimmer removes the finished start of a stream. It looks at every record that it removes, so a
// consumer that is missing, stalled or of a removed target loses nothing.
type trimmer struct {
	stream *stream
	goal   trimGoal
	now    time.Time
	floors map[string]uint64
	// grouped is the grouper's cursor.
	grouped uint64
	// For stranded.go: who is served, the stream's latest job, and the bytes moved since the last purge.
	attended map[string]bool
	latest   *record
	moved    int64

	// next is the first sequence that has not been found removable.
	next uint64
	// headless holds the first piece of each job whose head has not come yet.
	headless []*record
	// carried holds the ids that must outlive their records.
	carried []*record
	// forgotten is the acceptance of the latest id that went before its window ended.
	forgotten time.Time
}

// trim reports whether it reached the goal.
func (b *Bus) trim(ctx context.Context, route string, s *stream, goal trimGoal) (reached bool, err error) {
	t := &trimmer{stream: s, goal: goal, now: time.Now()}
	if err := t.readConsumers(ctx); err != nil {
		return false, err
	}
	if t.grouped, err = s.groupCursor(ctx); err != nil {
		return false, err
	}
	if err := t.run(ctx); err != nil {
		return false, err
	}
	if !t.forgotten.IsZero() {
		err = b.noteShortWindow(ctx, route, t.forgotten)
	}
	return t.goal.bytes <= 0 && t.goal.records == 0, err
}

func (t *trimmer) readConsumers(ctx context.Context) error {
	t.floors, t.attended = map[string]uint64{}, map[string]bool{}
	consumers, err := t.stream.durables(ctx)
	for name, info := range consumers {
		t.floors[name], t.attended[name] = info.AckFloor.Stream, info.NumWaiting > 0 || info.NumAckPending > 0
	}
	return err
}

func (t *trimmer) run(ctx context.Context) error {
	scanned, atEnd := 0, true
	for r, err := range t.stream.scan(ctx, t.stream.subject(">"), 0) {
		if err != nil {
			return err
		}
		t.dropOrphans(r.time)
		removable := t.wants(r)
		if removable && !t.finished(r) {
			if removable, err = t.moveStranded(ctx, r); err != nil {
				return errors.Join(err, t.purge(ctx))
			}
		}
		if !removable {
			atEnd = false
			break
		}
		t.pass(r)
		if scanned++; scanned%purgeStep == 0 || t.moved > maxMovedBytes {
			t.moved, err = 0, t.purge(ctx)
		} else if scanned%carryStep == 0 {
			err = t.carry(ctx)
		}
		if err != nil {
			return err
		}
	}
	if atEnd {
		t.dropOrphans(t.now)
	}
	return t.purge(ctx)
}

func (t *trimmer) wants(r *record) bool {
	// Stopping among a job's pieces would keep them all.
	return r.time.Before(t.goal.before) || t.goal.bytes > 0 || len(t.headless) > 0 ||
		(t.goal.records > 0 && t.now.Sub(r.time) > minWindow)
}

func (t *trimmer) finished(r *record) bool {
	switch t.stream.tokens(r.subject)[0] {
	case kindMember:
		return t.grouped >= r.sequence
	case kindOrdered:
		return t.floors[orderConsumer] >= r.sequence
	case kindJob:
		if strings.HasPrefix(t.stream.config.Name, eventsPrefix) {
			return t.floors[runConsumer] >= r.sequence
		}
		return !slices.ContainsFunc(r.targets(), func(target string) bool { return t.floors[stageConsumer(target)] < r.sequence })
	default:
		return true
	}
}

// dropOrphans gives up the pieces whose head would have come by now.
func (t *trimmer) dropOrphans(now time.Time) {
	t.headless = slices.DeleteFunc(t.headless, func(piece *record) bool { return now.Sub(piece.time) > orphanAge })
}

// pass marks a record as removable.
func (t *trimmer) pass(r *record) {
	t.next = r.sequence + 1
	t.goal.bytes -= r.storedSize()
	t.goal.records = max(t.goal.records, 1) - 1
	tokens := t.stream.tokens(r.subject)
	if tokens[0] == kindPiece {
		if !slices.ContainsFunc(t.headless, func(piece *record) bool { return piece.subject == r.subject }) {
			t.headless = append(t.headless, r)
		}
		return
	}
	t.headless = slices.DeleteFunc(t.headless, func(piece *record) bool { return piece.subject == r.header.Get(headerPieces) })

	until, accepted := r.timeIn(headerUntil), r.time
	if tokens[0] == kindSeen {
		accepted = r.timeIn(headerAccepted)
	}
	switch {
	case !until.After(t.now):
	case t.now.Sub(accepted) > minWindow && (tokens[0] == kindSeen || t.goal.bytes <= 0):
		t.forgotten = accepted
	default:
		seen := &record{subject: t.stream.subject(kindSeen, tokens[1], tokens[2])}
		seen.setTime(headerUntil, until)
		seen.setTime(headerAccepted, accepted)
		t.goal.bytes += seen.storedSize()
		seen.sequence = r.sequence
		t.carried = append(t.carried, seen)
	}
}

// cut is the first sequence that stays.
func (t *trimmer) cut() uint64 {
	if len(t.headless) > 0 {
		return t.headless[0].sequence
	}
	return t.next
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

// purge stores the carried ids, and only then removes what was passed.
func (t *trimmer) purge(ctx context.Context) error {
	// The broker takes sequence zero to mean everything.
	if t.cut() <= 1 {
		return nil
	}
	if err := t.carry(ctx); err != nil {
		return err
	}
	return t.stream.purge(ctx, jetstream.WithPurgeSequence(t.cut()))
}

func (b *Bus) noteShortWindow(ctx context.Context, route string, forgotten time.Time) error {
	log := b.log.With().Str("route", route).Time("forgotten_until", forgotten).Logger()
	b.troubles.warn(&log, nil, "forgot old delivery ids to make room, so a late repeat of one would run again")
	var window pb.ShortWindow
	return b.UpdateState(ctx, "window."+route, &window, func() bool {
		window.CutAt, window.ForgottenUntil = timestamppb.Now(), timestamppb.New(forgotten)
		return true
	})
}
