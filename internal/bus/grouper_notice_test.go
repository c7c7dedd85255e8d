package bus

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/hookline/hookline/internal/fault"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

func withNotice(terms Grouping, after time.Duration) Grouping {
	terms.NoticeAfter = after
	terms.Notice = func(job *pb.Job, members []*pb.Member) Outcome {
		return Outcome{Result: &pb.Result{Text: "late: " + payloadsOf(members), Topic: job.GetRunId()}, Targets: []string{"chat"}}
	}
	return terms
}

func textsOf(jobs []*pb.Job) (texts []string) {
	for _, job := range jobs {
		texts = append(texts, job.GetResult().GetText())
	}
	return texts
}

func TestANoticeNeedsNoWorkerAndIsSentOnceBeforeItsAnswer(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var sent, runs calls
	chat := ordered(sent.stage("chat", nil))
	work(t, b, chat)
	join(t, b, "db", "a", "b")
	accept(t, b, "alone")
	terms := withNotice(atOnce, 100*time.Millisecond)
	stop := runGrouper(t, b, terms)
	sent.await(t, 2)
	stop()
	runGrouper(t, b, terms)
	accept(t, b, "after a restart")
	sent.await(t, 3)
	work(t, b, runs.stage("", nil, "chat"))

	got := textsOf(sent.await(t, 6))
	slices.Sort(got[:3])
	slices.Sort(got[3:])
	if want := []string{"late: a b", "late: after a restart", "late: alone", "after a restart", "alone", "b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnAnswerInTimeGetsNoNoticeAndADeadGroupGetsOneAtOnce(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var sent, runs calls
	chat := ordered(sent.stage("chat", nil))
	work(t, b, chat, runs.stage("", func(_ context.Context, job *pb.Job) error {
		if job.GetGroup() != nil {
			return fault.New(fault.Permanent, fault.Rejected, "no")
		}
		return nil
	}, "chat"))
	accept(t, b, "quick")
	sent.await(t, 1)
	stop := runGrouper(t, b, withNotice(atOnce, time.Millisecond))
	eventually(t, "the grouper to pass it", func() bool {
		cursor, err := b.route(route).events.groupCursor(t.Context())
		return err == nil && cursor > 0
	})
	stop()

	runGrouper(t, b, withNotice(atOnce, time.Hour))
	join(t, b, "db", "doomed")
	if got := textsOf(sent.await(t, 2)); !slices.Equal(got, []string{"quick", "late: doomed"}) {
		t.Errorf("got %q", got)
	}
}
