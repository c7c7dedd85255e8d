package bus

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

func withJob(t testing.TB, r *record, job *pb.Job) *record {
	t.Helper()
	var err error
	if r.data, err = proto.Marshal(job); err != nil {
		t.Fatal(err)
	}
	if r.guard = ""; len(job.GetTargets()) > 0 {
		r.set(headerTargets, strings.Join(job.GetTargets(), ","))
	}
	return r
}

func latestEvents(t *testing.T, b *Bus, route string, since, until time.Time) (found []*Footprint, ids []string) {
	t.Helper()
	history, err := b.History(t.Context())
	must(t, err)
	for footprint, err := range history.Latest(t.Context(), route, since, until) {
		if must(t, err); footprint.Job != nil {
			found, ids = append(found, footprint), append(ids, footprint.Job.GetDeliveryId())
		}
	}
	return found, ids
}

func TestEventsAreListedLatestFirstOverRoutesAndPages(t *testing.T) {
	t.Parallel()
	b, want := open(t, Config{}), ids(3*firstPage)
	for i, id := range want {
		job := event(id, id)
		if i%5 == 0 {
			job.Route = "quiet"
		}
		must(t, b.Accept(t.Context(), job, byID(id)))
		if i%7 == 0 {
			job.Generation++
			must(t, b.Enter(t.Context(), job))
		}
	}
	slices.Reverse(want)

	all, got := latestEvents(t, b, "", time.Time{}, time.Time{})
	if !slices.Equal(got, want) {
		t.Fatalf("got %v", got)
	}
	for _, span := range [][2]int{{0, 3}, {17, 150}, {100, len(all) - 1}, {40, 40}} {
		if _, got := latestEvents(t, b, "", all[span[1]].StoredAt, all[span[0]].StoredAt); !slices.Equal(got, want[span[0]+1:span[1]+1]) {
			t.Errorf("between %v got %v", span, got)
		}
	}
	if _, got := latestEvents(t, b, "quiet", time.Time{}, time.Time{}); len(got) != (len(want)+4)/5 {
		t.Errorf("the quiet route has %v", got)
	}
}

func TestATrimmedEventLeavesItsIDAndItsResult(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	work(t, b, new(calls).stage("", nil, "chat"))
	accept(t, b, "old", "other")
	awaitIdle(t, b, "")
	_, err := b.trim(t.Context(), route, b.route(route).events, trimGoal{before: time.Now()})
	must(t, err)

	history, err := b.History(t.Context())
	must(t, err)
	found, whole, err := history.Footprints(t.Context(), "", "old")
	must(t, err)
	if !whole || len(found) != 2 || found[0].Place != Forgotten || found[1].Job.GetResult().GetText() != "old" {
		t.Errorf("found %+v", found)
	}
}

func TestASearchForAnOverusedIDEndsAndSaysSo(t *testing.T) {
	t.Parallel()
	b, jobs := open(t, Config{}), make([]*pb.Job, maxFootprints+1)
	for i := range jobs {
		jobs[i] = event("same", "")
	}
	storeAll(t, b, jobs)
	history, err := b.History(t.Context())
	must(t, err)
	if found, whole, err := history.Footprints(t.Context(), "", "same"); whole || err != nil || len(found) != maxFootprints {
		t.Errorf("found %d, whole %t: %v", len(found), whole, err)
	}
}
