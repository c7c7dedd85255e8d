package agentworker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/hookline/hookline/internal/fault"
	pb "github.com/hookline/hookline/proto/hookline/v1"
	"github.com/hookline/hookline/router"
)

const (
	answerLife     = 24 * time.Hour
	maxAnswerBytes = 8000
	namesInNote    = 10
)

// subject is what one attempt is about: an event, or the members of a group.
type subject struct {
	event    router.Event
	members  []*pb.Member
	recovery pb.Recovery
	// note stands in for the run where the alerts have resolved.
	note string
}

func eventOf(job *pb.Job, members []*pb.Member) router.Event {
	event := router.Event{Type: job.GetEventType(), Payload: job.GetEvent().GetPayload()}
	if len(members) > 1 {
		event.Digest = sync.OnceValue(func() string {
			all := make([]router.Member, len(members))
			for i, m := range members {
				all[i] = router.Member{Type: m.GetEventType(), Payload: m.GetPayload(), At: m.GetAcceptedAt().AsTime()}
			}
			return router.Digest(all)
		})
	}
	return event
}

func (p *post) subjectOf(ctx context.Context, job *pb.Job) (subject, error) {
	if job.GetGroup() == nil {
		return subject{event: eventOf(job, nil)}, nil
	}
	members, err := p.store.Members(ctx, job)
	if err != nil {
		return subject{}, ownFault(fault.Wait, fault.Unavailable, "%w", err)
	}
	about, alerts := subject{event: eventOf(job, members), members: members}, readAlerts(members)
	if len(alerts.latest) == 0 {
		return about, nil
	}
	firing, quiet, err := p.trackFiring(ctx, job, alerts)
	if err != nil {
		return subject{}, ownFault(fault.Wait, fault.Unavailable, "note which alerts fire: %w", err)
	}
	if alerts.resolved() {
		if about.recovery, about.note = pb.Recovery_RECOVERY_PARTIAL, resolvedNote(alerts, firing); quiet {
			about.recovery = pb.Recovery_RECOVERY_FULL
		}
	}
	return about, nil
}

// trackFiring returns how many of the key's alerts fire, and whether it is certain that none does.
// It comes before the run, which may never give an answer.
func (p *post) trackFiring(ctx context.Context, job *pb.Job, group alerts) (count int, quiet bool, err error) {
	if job.GetRedriven() != nil {
		return 0, false, nil // Its news is old.
	}
	var firing pb.Firing
	name := "firing " + job.GetGroupKey()
	known, err := p.store.ReadMemo(ctx, job.GetRoute(), name, firingLife, &firing)
	// With nothing known, what fired before is not known either.
	if err != nil || (!known && !group.fired) {
		return 0, false, err
	}
	group.update(&firing, time.Now())
	count = len(firing.GetAlerts())
	return count, count == 0 && firing.GetUnsureAt() == 0, p.store.WriteMemo(ctx, job.GetRoute(), name, &firing)
}

// markdownMarks leave an alert's name, which is set as code, no way out.
var markdownMarks = strings.NewReplacer("`", "'", "\n", " ", "\r", " ")

func resolvedNote(group alerts, firing int) string {
	names := map[string]bool{}
	for _, a := range group.latest {
		if a.name != "" {
			names["`"+markdownMarks.Replace(clip(a.name, maxSummaryBytes))+"`"] = true
		}
	}
	note := counted(len(group.latest), "alert") + " resolved"
	if sorted := slices.Sorted(maps.Keys(names)); len(sorted) > namesInNote {
		note += ": " + strings.Join(sorted[:namesInNote], ", ") + " and others"
	} else if len(sorted) > 0 {
		note += ": " + strings.Join(sorted, ", ")
	}
	if firing > 0 {
		return note + ". Still firing: " + counted(firing, "alert") + "."
	}
	return note + "."
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}

// place says which conversation a job's result belongs to.
func place(meaning *router.Route, job *pb.Job, result *pb.Result) *pb.Result {
	result.Topic, result.SenderId = job.GetGroupKey(), job.GetGroup().GetLatestId()
	if meaning.Notice() != nil {
		result.Topic = cmp.Or(result.GetTopic(), job.GetRunId())
	}
	return result
}

// LateNotice words the route's notice for a job that has no answer yet. It returns nil for a group
// whose alerts have resolved, which should wake nobody.
func LateNotice(meaning *router.Route, job *pb.Job, members []*pb.Member) *pb.Result {
	if alerts := readAlerts(members); job.GetGroup() != nil && alerts.resolved() {
		return nil
	}
	return place(meaning, job, &pb.Result{Text: meaning.Notice().Text.Render(eventOf(job, members), nil).Text, StandIn: true})
}

func answerMemo(job *pb.Job) string { return "answer " + job.GetGroupKey() }

// groupPreface gives the last answer as untrusted text, since a payload had a hand in it.
func (r *run) groupPreface(ctx context.Context) (string, error) {
	if r.job.GetGroup() == nil {
		return "", nil
	}
	var last pb.LastAnswer
	known, err := r.store.ReadMemo(ctx, r.job.GetRoute(), answerMemo(r.job), answerLife, &last)
	if err != nil {
		return "", ownFault(fault.Wait, fault.Unavailable, "read the last answer: %w", err)
	}
	var before, size string
	// One of this very run was lost in a crash, and nobody has seen it.
	if known && last.GetRunId() != r.job.GetRunId() {
		before = "Your last answer about earlier events with the same key:\n" + r.fence.around(last.GetText())
	}
	if len(r.members) > 1 {
		size = fmt.Sprintf("This run stands for %d events that came together. A single value below is from the latest; "+
			"the tool %s reads them all.", len(r.members), membersTool)
	}
	return paragraphs(before, size), nil
}

// keepAnswer may fail without harm, and must not cost the answer.
func (r *run) keepAnswer(ctx context.Context, text string) {
	if r.job.GetGroup() == nil {
		return
	}
	last := &pb.LastAnswer{RunId: r.job.GetRunId(), Text: clip(text, maxAnswerBytes)}
	if err := r.store.WriteMemo(ctx, r.job.GetRoute(), answerMemo(r.job), last); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("the key's next run will not see this answer")
	}
}
