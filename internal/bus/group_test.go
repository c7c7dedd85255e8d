package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hookline/hookline/internal/fault"
	"github.com/hookline/hookline/internal/natstest"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// atOnce forms a group as soon as it can be formed.
var atOnce = Grouping{MaxSize: 1000}

func bySize(size int) Grouping { return Grouping{Window: time.Hour, MaxWait: time.Hour, MaxSize: size} }

func memberJob(key, id string) *pb.Job {
	job := event(id, id)
	job.GroupKey = hashToken(key)
	return job
}

// join stores members whose payloads are their ids.
func join(t *testing.T, b *Bus, key string, ids ...string) {
	t.Helper()
	for _, id := range ids {
		must(t, b.Accept(t.Context(), memberJob(key, id), byID(id)))
	}
}

// runGrouper needs no lease, so a test can run two at once.
func runGrouper(t *testing.T, b *Bus, terms Grouping) (stop func()) {
	terms.Route, terms.Expected = route, true
	return runGroupers(t, b, terms)
}

func runGroupers(t *testing.T, b *Bus, terms Grouping) (stop func()) {
	groupers := b.NewGroupers()
	groupers.Apply([]Grouping{terms})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { groupers.lead(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// groupRuns records the members of each run that succeeded, with spaces between their payloads.
type groupRuns struct {
	calls
	mu     sync.Mutex
	groups []string
}

func (g *groupRuns) stage(b *Bus, decide func(context.Context, *pb.Job) error, targets ...string) Stage {
	return g.calls.stage("", func(ctx context.Context, job *pb.Job) error {
		members, err := b.Members(ctx, job)
		if err == nil && decide != nil {
			err = decide(ctx, job)
		}
		if err == nil {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.groups = append(g.groups, payloadsOf(members))
		}
		return err
	}, targets...)
}

func payloadsOf(members []*pb.Member) string {
	var payloads []string
	for _, member := range members {
		payloads = append(payloads, string(member.GetPayload()))
	}
	return strings.Join(payloads, " ")
}

func (g *groupRuns) done() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.groups)
}

func (g *groupRuns) want(t *testing.T, groups ...string) {
	t.Helper()
	eventually(t, fmt.Sprint(len(groups), " groups"), func() bool { return len(g.done()) >= len(groups) })
	if got := g.done(); !slices.Equal(got, groups) {
		t.Fatalf("the groups were %q, want %q", got, groups)
	}
}

func waitingMembers(t *testing.T, b *Bus) *Backlog {
	t.Helper()
	count, err := b.NewCensus().Take(t.Context(), nil)
	must(t, err)
	return count.Stages[StageName{Route: route}]
}

func awaitWaitingMembers(t *testing.T, b *Bus, count int) {
	t.Helper()
	eventually(t, fmt.Sprint(count, " waiting members"), func() bool {
		backlog := waitingMembers(t, b)
		return backlog.Members == count && !backlog.Estimated
	})
}

func TestAGroupRunsOnceItsKeyIsQuietAndShowsItsLatestMember(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var runs groupRuns
	work(t, b, runs.stage(b, nil))
	join(t, b, "db", "a", "b")
	began := time.Now()
	join(t, b, "db", "c")
	const window = 300 * time.Millisecond
	runGrouper(t, b, Grouping{Window: window, MaxWait: time.Hour, MaxSize: 10})
	runs.want(t, "a b c")
	if job := runs.all()[0]; string(job.GetEvent().GetPayload()) != "c" || job.GetGroup().GetLatestId() != "c" || time.Since(began) < window {
		t.Errorf("after %s came %v", time.Since(began), job)
	}
}

func TestAnEndlessStormRunsAtTheMaximumWait(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var runs groupRuns
	work(t, b, runs.stage(b, nil))
	runGrouper(t, b, Grouping{Window: time.Hour, MaxWait: 200 * time.Millisecond, MaxSize: 20_000})
	sent := 0
	eventually(t, "two groups", func() bool {
		sent++
		join(t, b, "db", fmt.Sprint(sent))
		return len(runs.done()) >= 2
	})
}

func TestGroupsBehindASlowRunMergeWhileOtherKeysGoOn(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var runs groupRuns
	release := make(chan struct{})
	work(t, b, runs.stage(b, func(_ context.Context, job *pb.Job) error {
		if job.GetGroup().GetLatestId() == "first" {
			<-release
		}
		return nil
	}))
	runGrouper(t, b, atOnce)
	join(t, b, "db", "first")
	runs.await(t, 1)
	join(t, b, "db", "a", "b")
	join(t, b, "web", "other")
	runs.want(t, "other")
	join(t, b, "db", "c")
	awaitWaitingMembers(t, b, 3)
	close(release)
	runs.want(t, "other", "first", "a b c")
}

func TestAGroupThatWaitsTakesInLaterMembersUpToItsSize(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	runGrouper(t, b, Grouping{MaxSize: 3})
	join(t, b, "db", "a")
	eventually(t, "the group", func() bool { return kinds(t, b.route(route).events)[kindJob] == 1 })
	join(t, b, "db", "b", "c", "d")
	awaitWaitingMembers(t, b, 3)
	var runs groupRuns
	work(t, b, runs.stage(b, nil))
	runs.want(t, "a b c", "d")

	awaitIdle(t, b, "")
	history, err := b.History(t.Context())
	must(t, err)
	for id, run := range map[string]int{"a": 0, "c": 0, "d": 1} {
		found, _, err := history.Footprints(t.Context(), route, id)
		must(t, err)
		if group, err := history.GroupOf(t.Context(), found[0]); group != runs.ids()[run] {
			t.Errorf("%s is said to be in %q, and not in group %d of %v: %v", id, group, run, runs.ids(), err)
		}
	}
}

func TestGroupersThatOverlapAndRestartPutEachMemberInOneGroup(t *testing.T) {
	t.Parallel()
	buses := fleet(t, 2)
	var runs groupRuns
	for _, b := range buses {
		work(t, b, runs.stage(b, nil))
	}
	all := ids(300)
	runGrouper(t, buses[0], Grouping{MaxSize: 7})
	for batch := range slices.Chunk(all, 30) {
		stop := runGrouper(t, buses[1], Grouping{MaxSize: 11})
		for i, id := range batch {
			join(t, buses[i%2], fmt.Sprint(i%10), id)
		}
		stop()
	}
	grouped := func() []string { return strings.Fields(strings.Join(runs.done(), " ")) }
	eventually(t, "every member", func() bool { return len(grouped()) >= len(all) })
	awaitIdle(t, buses[0], "")
	if got := slices.Sorted(slices.Values(grouped())); !slices.Equal(got, all) {
		t.Errorf("the groups were %q", runs.done())
	}
	for key := range 10 {
		if own := slices.DeleteFunc(grouped(), func(id string) bool { return !strings.HasSuffix(id, fmt.Sprint(key)) }); !slices.IsSorted(own) {
			t.Errorf("key %d ran out of order: %v", key, own)
		}
	}
}

func TestTrimmingKeepsMembersUntilTheirGroupHasEnded(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	events := b.route(route).events
	var runs groupRuns
	work(t, b, runs.stage(b, nil))
	stop := runGrouper(t, b, bySize(2))
	join(t, b, "db", "a", "b")
	join(t, b, "web", "c")
	runs.want(t, "a b")
	eventually(t, "the ended group's members to go", func() bool {
		trimAll(t, b, events)
		return kinds(t, events)[kindMember] == 1
	})

	stop()
	if backlog := waitingMembers(t, b); backlog.Members != 1 || backlog.Oldest.IsZero() {
		t.Errorf("with no grouper the backlog is %+v", backlog)
	}
	runGrouper(t, b, bySize(2))
	join(t, b, "web", "d")
	runs.want(t, "a b", "c d")
}

func TestMembersRunAfterTheirRouteHasLostItsCoalesce(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var runs groupRuns
	work(t, b, runs.stage(b, nil))
	join(t, b, "db", "a", "b")
	runGroupers(t, b, Grouping{Route: route, MaxSize: 10})
	runs.want(t, "a b")
}

func TestMembersThatAreStoredTogetherAreGrouped(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var (
		runs   groupRuns
		offers []Offer
	)
	for _, id := range ids(minBatch) {
		offers = append(offers, Offer{memberJob("db", id), byID(id)})
	}
	if !b.AcceptTogether(t.Context(), offers) {
		t.Fatal("the batch was not stored")
	}
	work(t, b, runs.stage(b, nil))
	runGrouper(t, b, bySize(minBatch))
	runs.want(t, strings.Join(ids(minBatch), " "))
}

func TestADeadGroupFreesItsKeyAndOutlivesItsMembers(t *testing.T) {
	t.Parallel()
	for _, failing := range []string{"the run", "the delivery"} {
		t.Run(failing, func(t *testing.T) {
			t.Parallel()
			b := open(t, Config{})
			refuse := func(stage string) func(context.Context, *pb.Job) error {
				return func(_ context.Context, job *pb.Job) error {
					if stage == failing && string(job.GetEvent().GetPayload())+job.GetResult().GetText() == "b" {
						return fault.New(fault.Permanent, fault.Rejected, "no")
					}
					return nil
				}
			}
			var (
				runs groupRuns
				sent calls
			)
			chat := ordered(sent.stage("chat", refuse("the delivery")))
			work(t, b, runs.stage(b, refuse("the run"), "chat"), chat)
			runGrouper(t, b, bySize(2))
			join(t, b, "db", "a", "b", "c", "d")
			letter := awaitLetters(t, b, 1)[0]
			eventually(t, "the members to go", func() bool {
				trimAll(t, b, b.route(route).events)
				return kinds(t, b.route(route).events)[kindMember] == 0
			})

			job, err := b.LetterJob(t.Context(), letter)
			must(t, err)
			if job.GetResult() != nil {
				job.Work = &pb.Job_Event{Event: &pb.Event{Payload: job.GetOrigin().GetPayload()}} // As a rerun does.
			}
			members, err := b.Members(t.Context(), job)
			if must(t, err); payloadsOf(members) != "a b" || !slices.Contains(runs.done(), "c d") {
				t.Errorf("the letter has %q, after the groups %q", payloadsOf(members), runs.done())
			}
		})
	}
}

func TestGroupingGoesOnAfterTheBrokerIsKilled(t *testing.T) {
	t.Parallel()
	server := natstest.New(t, natstest.Options{})
	b := open(t, external(server.URL()))
	var runs groupRuns
	work(t, b, runs.stage(b, nil))
	runGrouper(t, b, bySize(2))
	join(t, b, "db", "a")
	awaitWaitingMembers(t, b, 1)
	server.Kill()
	must(t, server.Restart(t.Context()))
	eventually(t, "the broker", func() bool {
		err := b.Accept(t.Context(), memberJob("db", "b"), byID("b"))
		return err == nil || errors.Is(err, ErrDuplicate)
	})
	runs.want(t, "a b")
}

func TestAResultThatItsKeysNextHasOvertakenIsNeverSentLate(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	for _, id := range []string{"firing", "resolved"} {
		job := resultOf(event(id, ""), Outcome{Result: &pb.Result{Topic: "db"}, Targets: []string{"chat"}})
		job.Failures = overtakeAfter
		must(t, b.Enter(t.Context(), job))
	}
	var posts calls
	work(t, b, ordered(posts.stage("chat", func(context.Context, *pb.Job) error {
		if len(posts.all()) > 1 {
			return nil
		}
		eventually(t, "both to be in the lane", func() bool { return kinds(t, b.waiting)[kindLane] == 2 })
		return errDown
	})))
	if dead := awaitLetters(t, b, 1); !slices.Equal(posts.ids(), []string{"firing", "resolved"}) || dead[0].GetDeliveryId() != "firing" {
		t.Errorf("the target was sent %v, and the letters are %v", posts.ids(), dead)
	}
}
