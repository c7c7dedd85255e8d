package bus

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// How the store's capacity is divided, in percent. The rest is headroom, in which a full route
// can still turn its events into results.
const (
	livePercent     = 70
	deadPercent     = 15
	headroomPercent = 100 - livePercent - deadPercent
)

// quota divides some bytes among routes: half as a floor for each, and half as a pool for whoever
// needs it. The broker cannot do this, because it reserves a stream's limit in full.
type quota struct {
	floor, pool int64
	used        map[string]int64
	// pooled is what the routes use beyond their floors.
	pooled int64
	// traced and untraced divide a shared stream's bytes, as they were measured.
	traced   map[string]int64
	untraced int64
}

func newQuota(bytes int64, routes int) quota {
	return quota{floor: bytes / 2 / int64(max(routes, 1)), pool: bytes / 2, used: make(map[string]int64, routes)}
}

func (q *quota) room(route string) int64 {
	return max(0, q.floor-q.used[route]) + max(0, q.pool-q.pooled)
}

func (q *quota) take(route string, bytes int64) bool {
	fits := bytes <= q.room(route)
	if fits {
		q.add(route, bytes)
	}
	return fits
}

func (q *quota) add(route string, bytes int64) {
	before := q.used[route]
	q.used[route] = max(0, before+bytes)
	q.pooled += max(0, q.used[route]-q.floor) - max(0, before-q.floor)
}

func (q *quota) addGrowth(before, after map[string]int64) {
	for route, bytes := range after {
		q.add(route, max(0, bytes-before[route]))
	}
}

// addShared counts a stream that all routes use. What is not yet traced to a route is pooled.
func (q *quota) addShared(total int64, byRoute map[string]int64) {
	q.traced = make(map[string]int64, len(byRoute))
	for route, bytes := range byRoute {
		q.traced[route] = min(bytes, total)
		q.add(route, q.traced[route])
		total -= q.traced[route]
	}
	q.pooled, q.untraced = q.pooled+total, total
}

// usage is the store at one moment.
type usage struct {
	at       time.Time
	capacity int64
	// streams and created are by stream name.
	streams map[string]jetstream.StreamState
	created map[string]time.Time
	routes  []string
	// missing names the streams that had no leader, and count as empty.
	missing    []string
	live, dead quota
	// results is the part of each route's live bytes that is results.
	results map[string]int64
	// archives counts the routes that have archived ids.
	archives int64
}

const sharesKey = "shares"

func (b *Bus) measure(ctx context.Context) (*usage, error) {
	var shares pb.Shares
	if _, err := b.ReadState(ctx, sharesKey, &shares); err != nil {
		return nil, err
	}
	return b.measureWith(ctx, &shares)
}

func (b *Bus) measureWith(ctx context.Context, shares *pb.Shares) (*usage, error) {
	u := &usage{streams: map[string]jetstream.StreamState{}, created: map[string]time.Time{}, results: map[string]int64{}}
	list, err := b.listStreams(ctx)
	if err != nil {
		return nil, err
	}
	u.missing = list.Missing
	for _, name := range list.Missing {
		u.streams[name] = jetstream.StreamState{}
	}
	for _, info := range list.Streams {
		u.streams[info.Config.Name], u.created[info.Config.Name] = info.State, info.Created
	}
	for _, name := range slices.Sorted(maps.Keys(u.streams)) {
		if route, ok := strings.CutPrefix(name, eventsPrefix); ok {
			u.routes = append(u.routes, route)
		}
	}

	u.at = time.Now()
	u.capacity = cmp.Or(shares.GetCapacity(), b.assumedCapacity())
	u.live = newQuota(u.capacity/100*livePercent, len(u.routes))
	for _, route := range u.routes {
		u.results[route] = u.bytes(resultsPrefix + route)
		u.live.add(route, u.bytes(eventsPrefix+route)+u.results[route]+u.bytes(idsPrefix+route))
		u.archives += min(u.bytes(idsPrefix+route), 1)
	}
	u.live.addShared(u.bytes(b.waiting.config.Name), shares.GetWaiting())
	u.dead = newQuota(u.capacity/100*deadPercent, len(u.routes))
	u.dead.addShared(u.bytes(b.dead.config.Name), shares.GetDead())
	return u, nil
}

func (u *usage) bytes(stream string) int64 {
	return int64(u.streams[stream].Bytes) //nolint:gosec // No disk is that large.
}

// resultsPileUp reports whether the headroom is gone, and this route's results are to blame.
func (u *usage) resultsPileUp(route string) bool {
	return u.live.pooled > u.live.pool+u.capacity/100*headroomPercent && u.results[route] > u.live.floor
}
