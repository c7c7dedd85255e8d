package bus

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// Grouping is how one route's members become groups, and what goes out when an answer is late.
type Grouping struct {
	Route string
	// Expected says that the route has coalesce or a notice. Any other is only checked now and then,
	// for members from when it had.
	Expected        bool
	Window, MaxWait time.Duration
	MaxSize         int
	// Notice, if set, words the message for a job that has no result after NoticeAfter. Without a
	// Result, none is due for these members.
	Notice      func(job *pb.Job, members []*pb.Member) Outcome
	NoticeAfter time.Duration
}

// Groupers runs a grouper for each route that needs one, in one process of the fleet at a time.
type Groupers struct {
	bus     *Bus
	wanted  atomic.Pointer[[]Grouping]
	changed chan struct{}
}

// NewGroupers starts with no routes.
func (b *Bus) NewGroupers() *Groupers {
	g := &Groupers{bus: b, changed: make(chan struct{}, 1)}
	g.Apply(nil)
	return g
}

// Apply makes the given routes the ones that are looked after. The members of any other stay.
func (g *Groupers) Apply(routes []Grouping) {
	g.wanted.Store(&routes)
	select {
	case g.changed <- struct{}{}:
	default:
	}
}

// Run returns when ctx ends.
func (g *Groupers) Run(ctx context.Context) { g.bus.Lead(ctx, "grouper", g.lead) }

type runningGrouper struct {
	terms *atomic.Pointer[Grouping]
	stop  context.CancelFunc
}

func (g *Groupers) lead(ctx context.Context) {
	var all sync.WaitGroup
	defer all.Wait()
	for running := map[string]runningGrouper{}; ctx.Err() == nil; {
		next := map[string]runningGrouper{}
		for _, terms := range *g.wanted.Load() {
			one, started := running[terms.Route]
			switch {
			case started:
				one.terms.Store(&terms)
			case terms.Expected || g.bus.route(terms.Route).events.hasUngrouped(ctx):
				one = g.start(ctx, &all, &terms)
			default:
				continue
			}
			next[terms.Route] = one
			delete(running, terms.Route)
		}
		for _, removed := range running {
			removed.stop()
		}
		running = next
		select {
		case <-g.changed:
		case <-time.After(laneProbe):
		case <-ctx.Done():
		}
	}
}

func (g *Groupers) start(ctx context.Context, all *sync.WaitGroup, terms *Grouping) runningGrouper {
	one := runningGrouper{terms: &atomic.Pointer[Grouping]{}}
	one.terms.Store(terms)
	ctx, one.stop = context.WithCancel(g.bus.log.With().Str("route", terms.Route).Logger().WithContext(ctx))
	all.Go(func() {
		// After any trouble it starts again from the stream, as a successor would.
		_ = g.bus.persist(ctx, "group a route's events", func() error { return newGrouper(g.bus, one.terms).run(ctx) })
	})
	return one
}

// hasUngrouped is false in doubt, since it is asked again.
func (s *stream) hasUngrouped(ctx context.Context) bool {
	latest, _ := s.last(ctx, s.subject(kindMember, ">"))
	if latest == nil {
		return false
	}
	cursor, err := s.groupCursor(ctx)
	return err == nil && cursor < latest.sequence
}

// groupCursor returns the sequence up to which every member's group has ended. It lies in the stream
// that it counts in, so the two cannot part. Once it is trimmed, so is all that it covered.
func (s *stream) groupCursor(ctx context.Context) (uint64, error) {
	stored, err := s.last(ctx, s.subject(kindCursor))
	if stored == nil {
		return 0, err
	}
	return stored.last(), nil
}

func (s *stream) setGroupCursor(ctx context.Context, sequence uint64) error {
	cursor := &record{subject: s.subject(kindCursor)}
	cursor.setLast(sequence)
	_, err := s.put(ctx, cursor)
	return err
}
