package bus

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookline/hookline/internal/fault"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

func always(err error) func(context.Context, *pb.Job) error {
	return func(context.Context, *pb.Job) error { return err }
}

// while fails with err for as long as broken is set.
func while(broken *atomic.Bool, err error) func(context.Context, *pb.Job) error {
	broken.Store(true)
	return func(context.Context, *pb.Job) error {
		if broken.Load() {
			return err
		}
		return nil
	}
}

var (
	errRejected = fault.New(fault.Permanent, fault.Rejected, "422")
	errDown     = fault.New(fault.Hold, fault.Unavailable, "503")
)

func TestAJobThatKeepsFailingBecomesADeadLetterWithItsHistory(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var runs calls
	work(t, b, runs.stage("", func(_ context.Context, job *pb.Job) error {
		job.GetEvent().Checkpoint = &pb.Checkpoint{Turns: append(job.GetEvent().GetCheckpoint().GetTurns(), &pb.Turn{})}
		return errors.New("bad \xff luck")
	}))
	body := strings.Repeat("x", 3*maxInline)
	must(t, b.Accept(t.Context(), event("doomed", body), byID("doomed")))

	letter, job, err := b.ReadLetter(t.Context(), awaitLetters(t, b, 1)[0].GetId())
	must(t, err)
	if letter.GetCause() != string(fault.Internal) || letter.GetDeliveryId() != "doomed" || letter.GetTarget() != "" {
		t.Errorf("the letter is %v", letter)
	}
	attempts := job.GetAttempts()
	if len(attempts) != ownAttempts || len(job.GetEvent().GetCheckpoint().GetTurns()) != ownAttempts || string(job.GetEvent().GetPayload()) != body {
		t.Fatalf("the job has attempts %v and %d bytes", attempts, len(job.GetEvent().GetPayload()))
	}
	if gap := attempts[2].GetFailedAt().AsTime().Sub(attempts[1].GetFailedAt().AsTime()); gap < firstRetry {
		t.Errorf("the second wait was only %s", gap)
	}
	eventually(t, "the timers and their pieces to go", func() bool { return len(kinds(t, b.waiting)) == 0 })
}

func TestAFailedTargetRepeatsNothingElse(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var (
		runs, chat, pager calls
		broken            atomic.Bool
	)
	work(t, b, runs.stage("", nil, "chat", "pager"), chat.stage("chat", nil), pager.stage("pager", while(&broken, errRejected)))
	accept(t, b, "one")
	first := awaitLetters(t, b, 1)[0]
	if first.GetTarget() != "pager" {
		t.Fatalf("the letter is %v", first)
	}

	// A letter that fails again returns with a longer history, and is no duplicate of itself.
	must(t, b.Redrive(t.Context(), first.GetId()))
	second, job, err := b.ReadLetter(t.Context(), awaitLetters(t, b, 1)[0].GetId())
	must(t, err)
	if second.GetId() == first.GetId() || len(job.GetAttempts()) != 2 {
		t.Errorf("after a redrive the letter is %v with %d attempts", second, len(job.GetAttempts()))
	}

	broken.Store(false)
	must(t, b.Redrive(t.Context(), second.GetId()))
	if err := b.Redrive(t.Context(), second.GetId()); !errors.Is(err, ErrNoLetter) {
		t.Errorf("a second redrive got %v", err)
	}
	pager.await(t, 3)
	awaitIdle(t, b, "chat")
	runs.wantExactly(t, "one")
	chat.wantExactly(t, "one")
	if left := letters(t, b); len(left) != 0 {
		t.Errorf("letters are left: %v", left)
	}
}

func TestAnOutageHoldsTheFleetAndSpendsNothing(t *testing.T) {
	t.Parallel()
	failures := map[string]error{
		"down":      errDown,
		"revoked":   fault.New(fault.Hold, fault.Credentials, "401"),
		"throttled": &fault.Error{Verdict: fault.Wait, Cause: fault.Throttled, After: time.Second, Err: errors.New("429")},
	}
	for name, failure := range failures {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			buses := fleet(t, 2)
			var (
				runs, posts calls
				broken      atomic.Bool
			)
			accept(t, buses[0], ids(100)...)
			for _, b := range buses {
				work(t, b, runs.stage("", while(&broken, failure), "chat"), posts.stage("chat", nil))
			}
			eventually(t, "two probes", func() bool {
				var hold pb.Hold
				_, err := buses[0].ReadState(t.Context(), holdKey("service.run"), &hold)
				return err == nil && hold.GetProbes() >= 2
			})
			if made := len(runs.all()); made > 40 {
				t.Errorf("%d calls were made to a service that is held", made)
			}
			broken.Store(false)
			posts.await(t, 100)
			posts.wantExactly(t, ids(100)...)
			for _, job := range runs.all() {
				if job.GetSpentAttempts() > 0 {
					t.Fatalf("waiting spent an attempt: %v", job)
				}
			}
		})
	}
}

func TestAJobThatAWorkingServiceAlwaysFailsIsToBlame(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var runs calls
	work(t, b, runs.stage("", func(_ context.Context, job *pb.Job) error {
		if job.GetDeliveryId() == "poison" {
			return errDown
		}
		return nil
	}))
	poison := event("poison", "{}")
	poison.SpentAttempts = singledOutAttempts - 1
	must(t, b.Accept(t.Context(), poison, byID("poison")))
	// Alone, it might as well be an outage.
	if second := runs.await(t, 2)[1]; second.GetSpentAttempts() != singledOutAttempts-1 {
		t.Fatalf("a lone failure spent an attempt: %v", second)
	}
	eventually(t, "a dead letter", func() bool {
		must(t, b.Accept(t.Context(), event("good", "{}"), Admission{}))
		return len(letters(t, b)) > 0
	})
	if dead := letters(t, b); len(dead) != 1 || dead[0].GetDeliveryId() != "poison" {
		t.Errorf("the letters are %v", dead)
	}
}

func TestAWaitingJobHoldsNoSlot(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var runs calls
	stage := runs.stage("", func(_ context.Context, job *pb.Job) error {
		if job.GetDeliveryId() == "later" {
			return &fault.Error{Verdict: fault.Retry, Cause: fault.Internal, After: time.Hour, Err: errors.New("not now")}
		}
		return nil
	})
	stage.Slots = 1
	work(t, b, stage)
	accept(t, b, "later", "now")
	runs.await(t, 2)
	awaitIdle(t, b, "")
	if timers := kinds(t, b.waiting)[kindTimer]; timers != 1 {
		t.Errorf("there are %d timers", timers)
	}
}

func TestAPanicAndACorruptRecordBecomeDeadLetters(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var runs calls
	work(t, b, runs.stage("", func(context.Context, *pb.Job) error { panic("boom") }))
	accept(t, b, "panics")
	awaitLetters(t, b, 1)
	events := b.route(route).events
	_, err := events.put(t.Context(), &record{subject: events.subject(kindJob, "junk", "tag"), data: []byte("\xff\xff not protobuf")})
	must(t, err)

	dead := awaitLetters(t, b, 2)
	_, remains, err := b.ReadLetter(t.Context(), dead[1].GetId())
	must(t, err)
	if dead[0].GetCause() != string(fault.Crashed) || dead[1].GetCause() != string(fault.Corrupt) ||
		string(remains.GetEvent().GetPayload()) != "\xff\xff not protobuf" {
		t.Errorf("the letters are %v", dead)
	}
}

func TestFullDeadLettersPushBackAndEvictNothing(t *testing.T) {
	t.Parallel()
	b := open(t, Config{StoreBytes: 2 << 20})
	keep(t, b)
	var (
		runs   calls
		broken atomic.Bool
	)
	all := ids(20)
	for _, id := range all {
		must(t, b.Accept(t.Context(), event(id, strings.Repeat("x", 40<<10)), byID(id)))
	}
	stage := runs.stage("", while(&broken, errRejected))
	stage.Slots = 1
	work(t, b, stage)
	// Fifteen percent of the store holds seven of them, and the eighth waits.
	runs.await(t, 8)
	eventually(t, "a refusal", func() bool {
		room, err := b.ledger.reserveDead(t.Context(), route, 40<<10)
		if err == nil {
			room.end(context.Canceled)
		}
		return errors.Is(err, errDeadLettersFull)
	})
	if dead, made := len(letters(t, b)), len(runs.all()); dead != 7 || made != 8 {
		t.Fatalf("%d letters after %d runs", dead, made)
	}

	broken.Store(false)
	eventually(t, "all to succeed", func() bool {
		for _, letter := range letters(t, b) {
			must(t, b.Redrive(t.Context(), letter.GetId()))
		}
		return len(runs.all()) == len(all)+8
	})
}

func TestALetterIDIsNeverASubjectPattern(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var runs calls
	work(t, b, runs.stage("", always(errRejected)))
	accept(t, b, "one")
	awaitLetters(t, b, 1)
	for _, id := range []string{"*", ">", "", "a b", strings.Repeat("a", 26)} {
		if _, _, err := b.ReadLetter(t.Context(), id); !errors.Is(err, ErrNoLetter) {
			t.Errorf("%q: %v", id, err)
		}
	}
}
