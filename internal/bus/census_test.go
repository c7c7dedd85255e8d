package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline/hookline/internal/fault"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

func stagesOf(targets ...string) (names []StageName) {
	for _, target := range append(targets, "") {
		names = append(names, StageName{route, target})
	}
	return names
}

func patientCensus(b *Bus) *Census {
	census := b.NewCensus()
	census.sortFor = patience
	return census
}

// awaitBacklog compares the counts alone, and returns all of the backlog.
func awaitBacklog(t *testing.T, census *Census, expected []StageName, target string, want Backlog) (got Backlog) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("the last count was %+v", got)
		}
	}()
	eventually(t, fmt.Sprintf("the backlog %+v at %q", want, target), func() bool {
		count, err := census.Take(t.Context(), expected)
		must(t, err)
		if backlog := count.Stages[StageName{route, target}]; backlog != nil {
			got = *backlog
		}
		counts := got
		counts.Oldest, counts.PerSecond, counts.Unserved = time.Time{}, 0, false
		return counts == want
	})
	return got
}

// storeResults stores results that were accepted an hour apart, the first a day ago.
func storeResults(t *testing.T, b *Bus, count int, targets func(i int) []string) (first time.Time) {
	t.Helper()
	first = time.Now().Add(-24 * time.Hour)
	for i, id := range ids(count) {
		job := resultOf(event(id, ""), Outcome{Result: &pb.Result{}, Targets: targets(i)})
		job.AcceptedAt = timestamppb.New(first.Add(time.Duration(i) * time.Hour))
		must(t, b.Enter(t.Context(), job))
	}
	return first
}

// storeAll puts jobs before one stage, in any order.
func storeAll(t testing.TB, b *Bus, jobs []*pb.Job) {
	t.Helper()
	records := make([]*record, len(jobs))
	for i, job := range jobs {
		records[i] = withJob(t, b.entryRecord(job), job)
	}
	if err := b.stageStream(jobs[0]).putAll(t.Context(), records); err != nil {
		t.Fatal(err)
	}
}

func TestATargetsBacklogHasOnlyTheResultsThatNameIt(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	census, expected := patientCensus(b), stagesOf("chat", "pager", "idle")
	first := storeResults(t, b, 9, func(i int) []string { return [][]string{nil, {"chat"}, {"chat", "pager"}}[i%3] })

	awaitBacklog(t, census, expected, "idle", Backlog{})
	awaitBacklog(t, census, expected, "chat", Backlog{Queued: 6})
	if got := awaitBacklog(t, census, expected, "pager", Backlog{Queued: 3}); !got.Oldest.Equal(first.Add(2*time.Hour)) || !got.Unserved {
		t.Errorf("the pager has %+v, and its first result is from %s", got, first.Add(2*time.Hour))
	}

	release := make(chan struct{})
	stuck := new(calls).stage("pager", func(ctx context.Context, _ *pb.Job) error {
		select {
		case <-release:
		case <-ctx.Done():
		}
		return ctx.Err()
	})
	stuck.Slots = 1
	workers := b.StartWorkers()
	t.Cleanup(func() { workers.Stop(t.Context()) })
	must(t, workers.AnswerRollCalls())
	workers.Apply([]Stage{new(calls).stage("chat", nil), stuck})
	awaitBacklog(t, census, expected, "chat", Backlog{})
	// With its one slot taken it pulls nothing, and only the roll call shows that it lives.
	eventually(t, "a busy stage to count as served", func() bool {
		return !awaitBacklog(t, census, expected, "pager", Backlog{Queued: 2, InWork: 1}).Unserved
	})
	awaitBacklog(t, patientCensus(b), stagesOf("chat"), "pager", Backlog{Queued: 2, InWork: 1})

	close(release)
	eventually(t, "a rate", func() bool { return awaitBacklog(t, patientCensus(b), expected, "pager", Backlog{}).PerSecond > 0 })
}

func TestABacklogTooLargeToReadIsEstimatedUntilItHasBeenRead(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	storeResults(t, b, 2*scanPage+400, func(i int) []string { return [][]string{{"chat"}, nil, nil, nil}[i%4] })
	census := b.NewCensus()
	census.sortFor = 0
	awaitBacklog(t, census, stagesOf("chat"), "chat", Backlog{Queued: 2400, Estimated: true})

	// One page is read in each count that has any time at all.
	for range 2 {
		q := queues{survey: &survey{Census: census, usage: &usage{}}, stream: b.route(route).results}
		q.knownStream = census.known.get(q.stream, nil)
		must(t, q.sortResults(t.Context(), []position{{kind: kindJob, pending: 2400}}))
		awaitBacklog(t, census, stagesOf("chat"), "chat", Backlog{Queued: 600, Estimated: true})
	}
	census.sortFor = patience
	awaitBacklog(t, census, stagesOf("chat"), "chat", Backlog{Queued: 600})
	census.sortFor = 0
	awaitBacklog(t, census, stagesOf("chat"), "chat", Backlog{Queued: 600})
}

func TestEachWaitingJobIsCountedOnce(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	for _, id := range []string{"later-1", "later-2", "later-3", "parked", "dead"} {
		job := event(id, "")
		if len(id) > len("parked") {
			job.OrderKey = "one lane"
		}
		must(t, b.Accept(t.Context(), job, byID(id)))
	}
	census := patientCensus(b)
	awaitBacklog(t, census, stagesOf(), "", Backlog{Queued: 5})

	work(t, b, Stage{Route: route, Slots: 4, Ordered: true, Handle: func(_ context.Context, job *pb.Job) (Outcome, error) {
		switch job.GetDeliveryId() {
		case "parked":
			return Outcome{Park: &Parking{ExpiresIn: time.Hour}}, nil
		case "dead":
			return Outcome{}, fault.New(fault.Permanent, fault.Rejected, "no")
		}
		return Outcome{}, &fault.Error{Verdict: fault.Wait, Cause: fault.Throttled, After: time.Hour, Local: true, Err: errors.New("slow down")}
	}})
	want := Backlog{Timers: 1, Lanes: 2, Parked: 1, DeadLetters: 1}
	awaitBacklog(t, census, stagesOf(), "", want)
	awaitBacklog(t, patientCensus(b), nil, "", want)

	// Unread, the lane's ticket passes for a job.
	census.sampleSize, census.listedLetters = 0, 0
	want.Lanes, want.Estimated = 3, true
	awaitBacklog(t, census, stagesOf(), "", want)
}

func TestALookMakesNoStreamAndLeavesNoConsumer(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	accept(t, b, "one")
	_, err := b.NewCensus().Take(t.Context(), append(stagesOf("chat"), StageName{"new", ""}))
	must(t, err)
	history, err := b.History(t.Context())
	must(t, err)
	_, _, err = history.Footprints(t.Context(), "typo", "one")
	must(t, err)

	after, err := b.measure(t.Context())
	must(t, err)
	if !slices.Equal(after.routes, []string{route}) || after.streams[eventsPrefix+route].Consumers > 0 {
		t.Errorf("the store has the routes %v, and %+v", after.routes, after.streams[eventsPrefix+route])
	}
}

func TestASequenceSetCountsAsAListDoes(t *testing.T) {
	t.Parallel()
	list := []uint64{1, 2, 62, 63, 64, 65, 127, 128, 255, 256}
	var known addressees
	known.beginAfter(0)
	for _, sequence := range list {
		known.add(sequence, kindJob, nil)
	}
	for after := range uint64(258) {
		known.beginAfter(min(after, known.upTo))
		list = slices.DeleteFunc(list, func(sequence uint64) bool { return sequence <= after })
		if count, first := known.named[addressee{kind: kindJob}].beyond(after); count != len(list) || first != cmp.Or(list...) {
			t.Fatalf("after %d: got %d from %d, want %v", after, count, first, list)
		}
	}
}
