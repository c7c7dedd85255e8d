package dlq_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline/hookline/dlq"
	"github.com/hookline/hookline/internal/bus"
	"github.com/hookline/hookline/internal/bus/bustest"
	"github.com/hookline/hookline/internal/fault"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// graveyard is a real bus, with a way to add dead letters.
type graveyard struct {
	*bus.Bus
	t *testing.T
}

func newGraveyard(t *testing.T) graveyard { return graveyard{bustest.New(t, "alerts", "orders"), t} }

// bury fails one job, in its run or for a target. Afterwards no stage runs, so a redriven job stays away.
func (g graveyard) bury(id, route, target string, cause fault.Cause) {
	g.t.Helper()
	job := &pb.Job{RunId: id, DeliveryId: id, Route: route, AcceptedAt: timestamppb.Now(), Work: &pb.Job_Event{Event: &pb.Event{Payload: []byte(`{}`)}}}
	if target != "" {
		job.Targets, job.Work = []string{target}, &pb.Job_Result{Result: &pb.Result{Text: "answer"}}
	}
	if err := g.Enter(g.t.Context(), job); err != nil {
		g.t.Fatal(err)
	}
	g.failNext(route, target, cause)
}

func (g graveyard) failNext(route, target string, cause fault.Cause) {
	failed, workers := make(chan struct{}), g.StartWorkers()
	workers.Apply([]bus.Stage{{Route: route, Target: target, Slots: 1, Handle: func(context.Context, *pb.Job) (bus.Outcome, error) {
		close(failed)
		return bus.Outcome{}, fault.New(fault.Permanent, cause, "it said no")
	}}})
	<-failed
	workers.Stop(g.t.Context())
}

func (g graveyard) list(filter dlq.Filter) (letters []dlq.Letter) {
	g.t.Helper()
	for letter, err := range dlq.New(g).List(g.t.Context(), filter) {
		if err != nil {
			g.t.Fatal(err)
		}
		letters = append(letters, letter)
	}
	return letters
}

func (g graveyard) wantListed(filter dlq.Filter, want ...string) {
	g.t.Helper()
	var got []string
	for _, letter := range g.list(filter) {
		got = append(got, letter.DeliveryID)
	}
	if !slices.Equal(got, want) {
		g.t.Errorf("%+v lists %q, want %q", filter, got, want)
	}
}

func TestEachFilterNarrowsTheList(t *testing.T) {
	t.Parallel()
	g := newGraveyard(t)
	g.bury("a", "alerts", "", fault.Rejected)
	g.bury("b", "alerts", "chat", fault.TooLarge)
	g.bury("c", "orders", "mail", fault.Rejected)
	middle := g.list(dlq.Filter{})[1].FailedAt

	g.wantListed(dlq.Filter{}, "a", "b", "c")
	g.wantListed(dlq.Filter{Route: "alerts"}, "a", "b")
	g.wantListed(dlq.Filter{Stage: dlq.Run}, "a")
	g.wantListed(dlq.Filter{Target: "chat"}, "b")
	g.wantListed(dlq.Filter{Stage: dlq.Delivery, Cause: fault.Rejected}, "c")
	g.wantListed(dlq.Filter{Since: middle}, "b", "c")
	g.wantListed(dlq.Filter{Until: middle}, "a", "b")
}

func TestASelectionThatCouldMisleadIsRefused(t *testing.T) {
	t.Parallel()
	for want, selection := range map[string]dlq.Selection{
		`"*"`:            {Filter: dlq.Filter{Route: "*"}},
		`"a.>"`:          {Filter: dlq.Filter{Target: "a.>"}},
		"is not a stage": {Filter: dlq.Filter{Stage: "worker"}},
		"has no target":  {Filter: dlq.Filter{Stage: dlq.Run, Target: "chat"}},
		"is not a cause": {Filter: dlq.Filter{Cause: ">"}},
		"swap them":      {Filter: dlq.Filter{Since: time.Unix(2, 0), Until: time.Unix(1, 0)}},
		"ids is empty":   {IDs: []string{}},
		"not both":       {IDs: []string{"a"}, Filter: dlq.Filter{Route: "alerts"}},
	} {
		if err := selection.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %s", selection, err, want)
		}
	}
}

// meddler is a store in which something happens just before each redrive.
type meddler struct {
	*bus.Bus
	before func(ctx context.Context, id string) error
}

func (m meddler) Redrive(ctx context.Context, id string) error {
	if err := m.before(ctx, id); err != nil {
		return err
	}
	return m.Bus.Redrive(ctx, id)
}

func TestARedrivesTotalsBalance(t *testing.T) {
	t.Parallel()
	g := newGraveyard(t)
	g.bury("fine", "alerts", "", fault.Rejected)
	g.bury("taken", "alerts", "chat", fault.Rejected)
	g.bury("corrupt", "orders", "", fault.Corrupt)
	letters := g.list(dlq.Filter{})

	full := meddler{g.Bus, func(context.Context, string) error { return bus.ErrFull }}
	totals, err := dlq.New(full).Redrive(t.Context(), dlq.Selection{})
	if err != nil || totals.Redriven != 0 || !strings.Contains(totals.Error, "of route alerts: "+bus.ErrFull.Error()) {
		t.Errorf("a redrive into a full route gave %+v and %v", totals, err)
	}
	if _, err := dlq.New(g).Redrive(t.Context(), dlq.Selection{IDs: []string{letters[0].ID, "zzz"}}); !errors.Is(err, bus.ErrNoLetter) {
		t.Errorf("a wrong id gave %v", err)
	}
	g.wantListed(dlq.Filter{}, "fine", "taken", "corrupt")

	colleague := meddler{g.Bus, func(ctx context.Context, id string) error {
		if id != letters[1].ID {
			return nil
		}
		return g.Redrive(ctx, id)
	}}
	if totals, err = dlq.New(colleague).Redrive(t.Context(), dlq.Selection{}); err != nil || totals != (dlq.Redriven{Redriven: 1, Gone: 1, Corrupt: 1}) {
		t.Errorf("got %+v and %v, want one of each", totals, err)
	}
	g.wantListed(dlq.Filter{}, "corrupt")
	if detail, err := dlq.New(g).Show(t.Context(), letters[2].ID); err != nil || detail.Payload != nil || string(detail.Raw) != "{}" {
		t.Errorf("got %+v and %v, want the record's bytes, which need not be JSON", detail, err)
	}
}
