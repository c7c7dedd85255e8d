package bus

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// retention is how long finished records are kept while there is room.
	retention = 72 * time.Hour
	// maxRecords bounds what grows with each subject: the broker's memory, its recovery, and its pause after a purge.
	maxRecords       = 250_000
	recordsAfterTrim = maxRecords / 100 * trimToPercent
	// purgeStep is large, since after each purge the broker takes no write until it has saved the stream's whole index.
	purgeStep = 50_000
)

// trimGoal is what a trim should remove, of what is finished.
type trimGoal struct {
	// before takes all that is older.
	before  time.Time
	bytes   int64
	records uint64
}

// trimmer removes the finished start of a stream. It looks at every record that it removes, so a
// consumer that is missing, stalled or of a removed target loses nothing.
type trimmer struct {
	route  string
	stream *stream
	goal   trimGoal
	now    time.Time
	floors map[string]uint64
	// backlogged says that most of the stream still waits for a consumer that is at work.
	backlogged bool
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

	// For trim_ids.go.
	mark       archiveMark
	metID      bool
	archiveErr error
	carried    []*record
	forgotten  time.Time
}

// trim reports whether it reached the goal.
func (b *Bus) trim(ctx context.Context, route string, s *stream, goal trimGoal) (reached bool, err error) {
	t := &trimmer{route: route, stream: s, goal: goal, now: time.Now()}
	if err := t.run(ctx); err != nil {
		return false, err
	}
	if t.archiveErr != nil {
		b.troubles.warn(&b.log, t.archiveErr, "cannot archive ids, so they take more room; still trying")
	}
	return t.goal.bytes <= 0 && t.goal.records == 0, b.noteShortWindow(ctx, route, t.forgotten)
}

// readProgress learns how far the consumers, the grouper and the archive have come.
func (t *trimmer) readProgress(ctx context.Context) error {
	t.floors, t.attended = map[string]uint64{}, map[string]bool{}
	consumers, err := t.stream.durables(ctx)
	if err != nil {
		return err
	}
	for name, info := range consumers {
		t.floors[name], t.attended[name] = info.AckFloor.Stream, info.NumWaiting > 0 || info.NumAckPending > 0
		t.backlogged = t.backlogged || t.attended[name] && 2*info.NumPending > recordsAfterTrim+t.goal.records
	}
	if t.grouped, err = t.stream.groupCursor(ctx); err == nil {
		t.mark, err = t.stream.readArchiveMark(ctx)
	}
	return err
}

func (t *trimmer) run(ctx context.Context) error {
	if err := t.readProgress(ctx); err != nil {
		return err
	}
	scanned, atEnd := 0, true
	for r, err := range t.stream.scan(ctx, t.stream.subject(">"), 0) {
		if err != nil {
			return err
		}
		t.dropOrphans(r.time)
		if passed, err := t.tryToPass(ctx, r); err != nil {
			return errors.Join(err, t.purge(ctx))
		} else if !passed {
			atEnd = false
			break
		}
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
	if err := t.purge(ctx); err != nil {
		return err
	}
	t.archiveAhead(ctx)
	return nil
}

func (t *trimmer) tryToPass(ctx context.Context, r *record) (bool, error) {
	// Stopping among a job's pieces would keep them all.
	due := r.time.Before(t.goal.before) || t.goal.bytes > 0 || len(t.headless) > 0
	if !due && !t.isSurplus(r) {
		return false, nil
	}
	if !t.finished(r) {
		if moved, err := t.moveStranded(ctx, r); !moved {
			return false, err
		}
	}
	if t.needsGuard(ctx, r) {
		if !due {
			return false, nil // A guard in its place would be no record less.
		}
		t.guardID(r)
	}
	t.pass(r)
	return true, nil
}

// isSurplus reports whether a record should go because there are too many. A result outlasts the
// redelivery of its event. Beside a backlog, a purge would pause senders for long and gain little.
func (t *trimmer) isSurplus(r *record) bool {
	return t.goal.records > 0 && t.now.Sub(r.time) > 2*time.Duration(t.stream.bus.cfg.AckWait) && !t.backlogged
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
	if t.stream.tokens(r.subject)[0] == kindPiece {
		if !slices.ContainsFunc(t.headless, func(piece *record) bool { return piece.subject == r.subject }) {
			t.headless = append(t.headless, r)
		}
		return
	}
	t.headless = slices.DeleteFunc(t.headless, func(piece *record) bool { return piece.subject == r.header.Get(headerPieces) })
}

// cut is the first sequence that stays.
func (t *trimmer) cut() uint64 {
	if len(t.headless) > 0 {
		return t.headless[0].sequence
	}
	return t.next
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
