package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hookline/hookline/internal/bus"
	"github.com/hookline/hookline/internal/fault"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// redrivesAtOnce is enough for their writes to share fsyncs.
const redrivesAtOnce = 32

// Store holds the dead letters.
type Store interface {
	Letters(ctx context.Context, query bus.LetterQuery) iter.Seq2[bus.Letter, error]
	ReadLetter(ctx context.Context, id string) (bus.Letter, *pb.Job, error)
	Redrive(ctx context.Context, id string) error
}

// Queue is the operator's view of the dead letters.
type Queue struct {
	store Store
}

// New returns the queue of a store.
func New(store Store) *Queue { return &Queue{store} }

// List yields the letters that exist now and match a checked filter, oldest first.
func (q *Queue) List(ctx context.Context, filter Filter) iter.Seq2[Letter, error] {
	return func(yield func(Letter, error) bool) {
		for stored, err := range q.store.Letters(ctx, filter.query()) {
			if err != nil {
				yield(Letter{}, err)
				return
			}
			if letter := letterOf(stored.DeadLetter); filter.matches(letter) && !yield(letter, nil) {
				return
			}
		}
	}
}

// Show returns one letter whole, or an error that wraps [bus.ErrNoLetter].
func (q *Queue) Show(ctx context.Context, id string) (Detail, error) {
	stored, job, err := q.store.ReadLetter(ctx, id)
	if err != nil {
		return Detail{}, fmt.Errorf("%q: %w", id, err)
	}
	return detailOf(stored.DeadLetter, job), nil
}

// Selection is the letters to redrive: those named, or else all that match the filter.
type Selection struct {
	IDs    []string `json:"ids,omitempty"`
	Filter Filter   `json:"filter"`
}

// Check refuses a selection that could take more letters than were meant.
func (s Selection) Check() error {
	switch {
	case s.IDs != nil && len(s.IDs) == 0:
		return errors.New("ids is empty; name some letters, or leave it out to take all that match the filter")
	case s.IDs != nil && s.Filter != Filter{}:
		return errors.New("give ids or filters, not both")
	}
	return s.Filter.Check()
}

// Redriven is how a redrive went.
type Redriven struct {
	Redriven int `json:"redriven"`
	// Gone were redriven by someone else meanwhile.
	Gone int `json:"gone"`
	// Corrupt stay, as there is no job in them to run.
	Corrupt int `json:"corrupt"`
	// Error is why the redrive stopped early. The letters that it did not reach stay.
	Error string `json:"error,omitempty"`
}

// Redrive returns each selected letter to the stage that it failed in. Letters that fail again
// meanwhile are new, and not among them.
func (q *Queue) Redrive(ctx context.Context, selection Selection) (Redriven, error) {
	letters, err := q.selected(ctx, selection)
	if err != nil {
		return Redriven{}, err
	}
	var (
		mu     sync.Mutex
		totals Redriven
	)
	count := func(total *int) error {
		mu.Lock()
		defer mu.Unlock()
		*total++
		return nil
	}
	group, going := errgroup.WithContext(ctx)
	group.SetLimit(redrivesAtOnce)
	for letter, err := range letters {
		if going.Err() != nil {
			break
		}
		group.Go(func() error {
			if err != nil {
				return err
			}
			if letter.Cause == fault.Corrupt {
				return count(&totals.Corrupt)
			}
			switch err := q.store.Redrive(ctx, letter.ID); {
			case err == nil:
				return count(&totals.Redriven)
			case errors.Is(err, bus.ErrNoLetter):
				return count(&totals.Gone)
			default:
				return fmt.Errorf("letter %s of route %s: %w", letter.ID, letter.Route, err)
			}
		})
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		totals.Error = err.Error()
	}
	return totals, nil
}

// selected finds all named letters first, so that one wrong id redrives nothing.
func (q *Queue) selected(ctx context.Context, selection Selection) (iter.Seq2[Letter, error], error) {
	if len(selection.IDs) == 0 {
		return q.List(ctx, selection.Filter), nil
	}
	ids := slices.Compact(slices.Sorted(slices.Values(selection.IDs)))
	named := make([]Letter, len(ids))
	for i, id := range ids {
		detail, err := q.Show(ctx, id)
		if err != nil {
			return nil, err
		}
		named[i] = detail.Letter
	}
	return func(yield func(Letter, error) bool) {
		for _, letter := range named {
			if !yield(letter, nil) {
				return
			}
		}
	}, nil
}
