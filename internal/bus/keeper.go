package bus

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const (
	keeperTick = 500 * time.Millisecond
	ageTick    = time.Minute
	sweepTick  = 10 * time.Minute
	sizeRetry  = 15 * time.Second
	// roundGrowth lets no stream get far past maxRecords in a store that is nearly empty.
	roundGrowth = 16 << 20
	// History gives way to keep a part of what a route could hold free, and room for the largest body.
	keepFreePercent = 25
	largestBody     = 64 << 20
	// A trim goes a little further than it must, so that the next is not due at once.
	trimToPercent = 80
	// restFactor keeps scans, which may gain little or nothing, to a tenth of the keeper's time.
	restFactor = 10
	// longestRest lets a trim go on once the ids that it has archived are past their grace.
	longestRest = archiveGrace
)

// Keep trims and measures the streams until ctx ends. Every process calls it, and one does the work.
func (b *Bus) Keep(ctx context.Context) {
	b.Lead(ctx, "keeper", func(ctx context.Context) {
		var reviving sync.WaitGroup
		defer reviving.Wait()
		reviving.Go(func() { b.revive(ctx) })
		k := &keeper{bus: b, resting: map[string]*rest{}}
		for ; ctx.Err() == nil; _ = sleep(ctx, keeperTick) {
			if err := k.tick(ctx); err != nil && ctx.Err() == nil && b.connected() {
				b.troubles.warn(&b.log, err, "cannot look after the store; still trying")
			}
		}
	})
}

type keeper struct {
	bus    *Bus
	shares pb.Shares
	// stored is what the broker held at the last round.
	stored           uint64
	pressed          bool
	roundAt, sweptAt time.Time
	// sizeAgainAt is set while the capacity may be wrong.
	sizeAgainAt time.Time
	// resting is by route, or by a shared stream's root.
	resting map[string]*rest
}

// rest is the time for which something is left alone after a scan.
type rest struct {
	until time.Time
	// mostRoom is the most that a route has had left since.
	mostRoom int64
	// moreToTrim says that the trim before it stopped at its goal.
	moreToTrim bool
}

func restAfter(began time.Time) *rest {
	return &rest{until: time.Now().Add(min(restFactor*time.Since(began), longestRest))}
}

func (r *rest) lasts() bool { return r != nil && time.Now().Before(r.until) }

// lastsWith ends a route's rest once half its room is gone. If there is history to trim, it also ends
// once senders would be refused, or a stream has too many records.
func (r *rest) lastsWith(room int64, crowded bool) bool {
	if !r.lasts() {
		return false
	}
	r.mostRoom = max(r.mostRoom, room)
	return room >= r.mostRoom/2 && (room > 0 && !crowded || !r.moreToTrim)
}

func (k *keeper) tick(ctx context.Context) error {
	if k.shares.GetCapacity() == 0 || !k.sizeAgainAt.IsZero() && time.Now().After(k.sizeAgainAt) {
		if err := k.begin(ctx); err != nil {
			return err
		}
	}
	// One cheap request decides, so that many idle routes cost nothing.
	account, err := k.bus.control.AccountInfo(ctx)
	if err != nil {
		return err
	}
	little := int64(account.Store) < k.shares.GetCapacity()/20 && account.Store < k.stored+roundGrowth //nolint:gosec // No disk is that large.
	if !k.pressed && (little || account.Store == k.stored) && time.Since(k.roundAt) < ageTick {
		return nil
	}
	k.stored = account.Store
	return k.round(ctx)
}

func (k *keeper) begin(ctx context.Context) error {
	capacity, err := k.bus.findCapacity(ctx)
	if _, err := k.bus.ReadState(ctx, sharesKey, &k.shares); err != nil {
		return err
	}
	switch k.sizeAgainAt = (time.Time{}); {
	case err != nil:
		// A keeper often takes over during an election. Assuming much then would overfill a small broker.
		k.bus.troubles.warn(&k.bus.log, err, "cannot tell how much room the broker has; if this lasts, set HOOKLINE_STORE_BYTES")
		capacity, k.sizeAgainAt = cmp.Or(k.shares.GetCapacity(), k.bus.assumedCapacity()), time.Now().Add(sizeRetry)
	case capacity < k.bus.assumedCapacity():
		// The room may have been another tenant's only for a while.
		k.sizeAgainAt = time.Now().Add(sweepTick)
	}
	k.shares.Capacity = capacity
	return nil
}

func (k *keeper) round(ctx context.Context) error {
	// Even if the shares cannot be stored, trimming must go on.
	errs := []error{k.storeShares(ctx)}
	u, err := k.bus.measureWith(ctx, &k.shares)
	if err != nil {
		return err
	}
	byAge := time.Since(k.roundAt) >= ageTick
	if byAge {
		k.roundAt = time.Now()
	}
	k.pressed = false
	for _, route := range u.routes {
		if byAge && u.bytes(idsPrefix+route) > 0 {
			errs = append(errs, k.bus.trimArchive(ctx, route, u.archiveExcess(route)))
		}
		errs = append(errs, k.trimRoute(ctx, u, route, byAge))
	}
	errs = append(errs,
		k.count(ctx, u, k.bus.waiting, u.live.floor, &k.shares.Waiting, &k.shares.WaitingCounted),
		k.count(ctx, u, k.bus.dead, u.dead.floor, &k.shares.Dead, &k.shares.DeadCounted),
		k.storeShares(ctx))
	if time.Since(k.sweptAt) > sweepTick {
		k.sweptAt = time.Now()
		errs = append(errs, k.bus.waiting.sweep(ctx, orphanAge), k.bus.dead.sweep(ctx, orphanAge))
	}
	return errors.Join(errs...)
}

func (k *keeper) storeShares(ctx context.Context) error {
	var stored pb.Shares
	return k.bus.UpdateState(ctx, sharesKey, &stored, func() bool {
		changed := !proto.Equal(&stored, &k.shares)
		proto.Reset(&stored)
		proto.Merge(&stored, &k.shares)
		return changed
	})
}

// mostToKeep is the size above which a route's history gives way.
func (u *usage) mostToKeep(route string) int64 {
	limit := u.live.used[route] + u.live.room(route)
	return limit - max(limit/100*keepFreePercent, min(largestBody, limit/10*9))
}

// archiveExcess is how far a route's archive is over its share.
func (u *usage) archiveExcess(route string) int64 {
	return u.bytes(idsPrefix+route) - min(u.mostToKeep(route)/2, maxArchiveBytes/u.archives)
}

func (k *keeper) trimRoute(ctx context.Context, u *usage, route string, byAge bool) error {
	used, most := u.live.used[route], u.mostToKeep(route)
	var excess float64 // the part of each stream that should go
	if used > most {
		k.pressed = true
		excess = float64(used-most/100*trimToPercent) / float64(1+u.bytes(eventsPrefix+route)+u.results[route])
	}
	crowded := max(u.streams[eventsPrefix+route].Msgs, u.streams[resultsPrefix+route].Msgs) > maxRecords
	if k.resting[route].lastsWith(u.live.room(route), crowded) || (excess == 0 && !crowded && !byAge) {
		return nil
	}
	delete(k.resting, route)
	began, streams, allReached := time.Now(), k.bus.route(route), true
	for _, s := range []*stream{streams.events, streams.results} {
		state := u.streams[s.config.Name]
		goal := trimGoal{before: began.Add(-retention), bytes: int64(excess * float64(state.Bytes))}
		if state.Msgs > maxRecords {
			goal.records = state.Msgs - recordsAfterTrim
		}
		if state.Msgs == 0 || (goal.bytes == 0 && goal.records == 0 && state.FirstTime.After(goal.before)) {
			continue
		}
		reached, err := k.bus.trim(ctx, route, s, goal)
		if err != nil {
			return err
		}
		allReached = allReached && reached
		k.resting[route] = restAfter(began)
		k.resting[route].moreToTrim = allReached
	}
	return nil
}

// count traces a shared stream's bytes to the routes, once there are enough to matter. Until a record
// is removed, it reads only the new ones.
func (k *keeper) count(ctx context.Context, u *usage, s *stream, floor int64, shares *map[string]int64, counted **pb.Counted) error {
	name := s.config.Name
	if u.bytes(name) < floor/2 {
		*shares, *counted = nil, nil
		return nil
	}
	extent, byRoute, after := extentOf(u.created[name], u.streams[name]), map[string]int64{}, uint64(0)
	if extent.Continues(*counted) {
		maps.Copy(byRoute, *shares)
		after = (*counted).GetLast()
	}
	if after == extent.Last {
		return nil
	}
	if k.resting[s.root].lasts() {
		k.pressed = true
		return nil
	}
	began := time.Now()
	for r, err := range s.scan(ctx, s.subject(">"), after) {
		if err != nil {
			return err
		}
		byRoute[s.tokens(r.subject)[1]] += r.storedSize()
		extent.Last = max(extent.Last, r.sequence)
	}
	*shares, *counted, k.resting[s.root] = byRoute, extent.Counted(), restAfter(began)
	return nil
}

// sweep removes the pieces that a crash left without their head, in a stream that is not trimmed.
func (s *stream) sweep(ctx context.Context, age time.Duration) error {
	checked := map[string]bool{}
	for piece, err := range s.scan(ctx, s.subject(kindPiece, ">"), 0) {
		if err != nil {
			return err
		}
		if checked[piece.subject] || time.Since(piece.time) < age {
			continue
		}
		checked[piece.subject] = true
		head, err := s.last(ctx, piece.header.Get(headerHead))
		if head == nil && err == nil {
			err = s.purge(ctx, jetstream.WithPurgeSubject(piece.subject))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
