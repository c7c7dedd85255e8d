package bus

import (
	"encoding/hex"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookline/hookline/internal/setting"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// finish accepts events and runs them.
func finish(t *testing.T, b *Bus, ids ...string) {
	t.Helper()
	drain := work(t, b, new(calls).stage("", nil))
	accept(t, b, ids...)
	awaitIdle(t, b, "")
	drain()
}

// trimLater trims the route's events as if some time had passed.
func trimLater(t *testing.T, b *Bus, passed time.Duration) *trimmer {
	t.Helper()
	trimmer := &trimmer{route: route, stream: b.route(route).events, goal: trimGoal{bytes: math.MaxInt64}, now: time.Now().Add(passed)}
	must(t, trimmer.run(t.Context()))
	return trimmer
}

// leaveOnlyToTheArchive trims until the events stream guards no id.
func leaveOnlyToTheArchive(t *testing.T, b *Bus) {
	t.Helper()
	trimLater(t, b, 0)
	trimLater(t, b, archiveGrace+time.Second)
	if left := kinds(t, b.route(route).events); len(left) > 0 {
		t.Fatalf("left after the grace: %v", left)
	}
}

func wantDuplicates(t *testing.T, b *Bus, ids ...string) {
	t.Helper()
	for _, id := range ids {
		if err := b.Accept(t.Context(), event(id, id), byID(id)); !errors.Is(err, ErrDuplicate) {
			t.Fatalf("%s: %v", id, err)
		}
	}
}

func (x *archiveIndex) age(by time.Duration) {
	x.change(func() {
		x.listedAt = x.listedAt.Add(-by)
		for _, index := range x.routes {
			index.wholeAt = index.wholeAt.Add(-by)
		}
	})
}

func (x *archiveIndex) size() (entries int) {
	x.change(func() {
		for _, shard := range &x.routes[route].shards {
			entries += len(shard)
		}
	})
	return entries
}

func putOldPage(t *testing.T, b *Bus, id string, age, window time.Duration) (accepted time.Time) {
	t.Helper()
	accepted = time.Now().Add(-age).Truncate(time.Second)
	must(t, b.route(route).putPage(t.Context(), []archivedID{{key: idKeyOf(hashToken(id)), accepted: accepted, until: accepted.Add(window)}}))
	return accepted
}

func forgottenUntil(t *testing.T, b *Bus) int64 {
	t.Helper()
	var window pb.ShortWindow
	_, err := b.ReadState(t.Context(), "window."+route, &window)
	must(t, err)
	return window.GetForgottenUntil().GetSeconds()
}

func TestTheGraceOutlastsAnyWriteOnAnOldIndex(t *testing.T) {
	t.Parallel()
	if longest := indexLife + acceptTimeout + largestBody>>20*acceptTimePerMiB; longest >= archiveGrace {
		t.Errorf("a write may come %s after its index was read", longest)
	}
}

func TestAnIDOutlivesItsBodyForEveryProcess(t *testing.T) {
	t.Parallel()
	buses, all := fleet(t, 3), ids(idsPerPage+50)
	keeper, unaware, fresh := buses[0], buses[1], buses[2]
	must(t, keeper.Accept(t.Context(), event("no id", "{}"), Admission{}))
	finish(t, keeper, all...)
	must(t, unaware.ReadArchives(t.Context()))

	for range 2 {
		trimLater(t, keeper, 0)
		if left := kinds(t, keeper.route(route).events); left[kindJob] != 0 || left[kindSeen] != len(all) {
			t.Fatalf("left within the grace: %v", left)
		}
	}
	wantDuplicates(t, unaware, all...)

	leaveOnlyToTheArchive(t, keeper)
	unaware.index.age(archiveGrace)
	for _, b := range []*Bus{unaware, fresh} {
		if wantDuplicates(t, b, all...); b.index.size() != len(all) {
			t.Errorf("%d ids were archived as %d", len(all), b.index.size())
		}
	}
	accept(t, fresh, "new")
}

func TestATrimForRecordsWaitsOutTheGraceAndArchivesAhead(t *testing.T) {
	t.Parallel()
	b, all := open(t, Config{AckWait: setting.Duration(time.Second)}), ids(30)
	events := b.route(route).events
	wantLeft := func(passed time.Duration, surplus uint64, jobs int) {
		t.Helper()
		trimmer := &trimmer{route: route, stream: events, goal: trimGoal{records: surplus}, now: time.Now().Add(passed)}
		if must(t, trimmer.run(t.Context())); kinds(t, events)[kindJob] != jobs || kinds(t, events)[kindSeen] > 0 {
			t.Fatalf("left after a trim of %d: %v", surplus, kinds(t, events))
		}
	}
	accept(t, b, all[:20]...)
	finish(t, b)
	wantLeft(3*time.Second, 5, 20)

	finish(t, b, all[20:]...)
	mark, err := events.readArchiveMark(t.Context())
	must(t, err)
	mark.since = mark.since.Add(-archiveGrace)
	must(t, events.putArchiveMark(t.Context(), mark))
	wantLeft(-patience, 5, 30)
	wantLeft(3*time.Second, 5, 25)
	must(t, b.ReadArchives(t.Context()))
	if wantDuplicates(t, b, all...); b.index.size() != len(all) {
		t.Errorf("%d ids were archived as %d", len(all), b.index.size())
	}
	wantLeft(3*time.Second, 100, 10)
}

func TestAnArchivedIDIsKnownToCallsAndStories(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	finish(t, b, "old", "other")
	leaveOnlyToTheArchive(t, b)
	must(t, b.ReadArchives(t.Context()))

	if _, err := b.EarlierCall(t.Context(), route, "old"); !errors.Is(err, ErrTrimmed) {
		t.Errorf("an archived call: %v", err)
	}
	if job, err := b.EarlierCall(t.Context(), route, "new"); job != nil || err != nil {
		t.Errorf("a new call: %v, %v", job, err)
	}
	history, err := b.History(t.Context())
	must(t, err)
	found, _, err := history.Footprints(t.Context(), "", "old")
	must(t, err)
	if len(found) != 1 || found[0].Place != Forgotten || time.Since(found[0].StoredAt) > patience {
		t.Errorf("found %+v", found)
	}
}

// The stored data folders cannot hold this, as a real window ends after three days.
func TestAPageOfFormat1IsRead(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	data, err := hex.DecodeString("0a0c3f366ae97588b807a5d1e63d120a6834336776326c7672631a0400d2496b220400ea56fa")
	must(t, err)
	ids, damaged := b.route(route).ids, data[:len(data)-6]
	for _, page := range [][]byte{damaged, data} {
		_, err = ids.put(t.Context(), &record{subject: ids.subject(kindPage), data: page})
		must(t, err)
	}
	wantDuplicates(t, b, "old")
	history, err := b.History(t.Context())
	must(t, err)
	if found, _, err := history.Footprints(t.Context(), route, "old"); len(found) != 1 || found[0].StoredAt.Unix() != 1_800_000_000 {
		t.Errorf("found %+v, %v", found, err)
	}
}

func TestOnlyIDsOlderThanAnHourGoForRoomAndThatIsRecorded(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	putOldPage(t, b, "ended", 3*minWindow, minWindow)
	old := putOldPage(t, b, "old", 2*minWindow, retention)
	putOldPage(t, b, "young", minWindow/2, retention)
	accept(t, b, "ended")

	must(t, b.trimArchive(t.Context(), route, 0))
	must(t, b.ReadArchives(t.Context()))
	if wantDuplicates(t, b, "old", "young"); b.index.size() != 2 || forgottenUntil(t, b) != 0 {
		t.Errorf("with room, %d ids are left and the window is cut at %d", b.index.size(), forgottenUntil(t, b))
	}

	must(t, b.trimArchive(t.Context(), route, math.MaxInt64))
	accept(t, b, "old")
	must(t, b.ReadArchives(t.Context()))
	if wantDuplicates(t, b, "young"); b.index.size() != 1 || forgottenUntil(t, b) != old.Unix() {
		t.Errorf("without room, %d ids are left and the window is cut at %d", b.index.size(), forgottenUntil(t, b))
	}
}

func TestTheKeeperHoldsAnArchiveToItsShare(t *testing.T) {
	t.Parallel()
	b := open(t, Config{StoreBytes: 4 << 20})
	accepted, page := time.Now().Add(-2*minWindow), make([]archivedID, idsPerPage)
	for i := range page {
		page[i] = archivedID{accepted: accepted, until: accepted.Add(retention)}
	}
	for range 50 {
		must(t, b.route(route).putPage(t.Context(), page))
	}
	keep(t, b)
	eventually(t, "the archive's trim", func() bool { return forgottenUntil(t, b) != 0 })
	u, err := b.measure(t.Context())
	must(t, err)
	if excess := u.archiveExcess(route); excess > 0 || excess < -20_000 || u.live.used[route] < u.bytes(idsPrefix+route) {
		t.Errorf("the archive is %d bytes over its share, and the route is charged %d", excess, u.live.used[route])
	}
}

func TestATrimGoesOnWithoutItsArchive(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	_, err := b.control.CreateStream(t.Context(), jetstream.StreamConfig{Name: idsPrefix + route, Subjects: []string{"foreign"}})
	must(t, err)
	finish(t, b, "first", "second")
	for _, passed := range []time.Duration{0, 2 * archiveGrace} {
		if trimLater(t, b, passed).archiveErr == nil {
			t.Fatal("a foreign stream was written to")
		}
		wantDuplicates(t, b, "first", "second")
	}

	byAge := &trimmer{route: route, stream: b.route(route).events, goal: trimGoal{before: time.Now()}, now: time.Now().Add(2 * minWindow)}
	must(t, byAge.run(t.Context()))
	wantDuplicates(t, b, "first", "second")

	must(t, b.control.DeleteStream(t.Context(), idsPrefix+route))
	leaveOnlyToTheArchive(t, b)
	must(t, b.ReadArchives(t.Context()))
	wantDuplicates(t, b, "first", "second")
}

func TestAnArchiveThatIsMadeAgainIsReadAgain(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	putOldPage(t, b, "before", 0, retention)
	wantDuplicates(t, b, "before")
	must(t, b.control.DeleteStream(t.Context(), idsPrefix+route))
	putOldPage(t, b, "after", 0, retention)
	must(t, b.ReadArchives(t.Context()))
	wantDuplicates(t, b, "after")
	accept(t, b, "before")
}

func TestAnArchiveThatCannotBeReadStopsOnlyItsOwnRoute(t *testing.T) {
	t.Parallel()
	var index archiveIndex
	index.keepOnly(nil, time.Now().Add(-2*indexLife))
	index.keepOnly([]string{idsPrefix + route}, time.Now())
	if _, err := index.candidates(route, idKey{}); !errors.Is(err, errIndexBehind) {
		t.Errorf("the unread route: %v", err)
	}
	if _, err := index.candidates("other", idKey{}); err != nil {
		t.Errorf("another route: %v", err)
	}
}
