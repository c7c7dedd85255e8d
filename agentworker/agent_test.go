package agentworker_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/hookline/hookline/agentworker"
	"github.com/hookline/hookline/agentworker/model"
	"github.com/hookline/hookline/agentworker/model/modeltest"
	"github.com/hookline/hookline/internal/fault"
	"github.com/hookline/hookline/internal/fault/faulttest"
	"github.com/hookline/hookline/internal/outbound"
	"github.com/hookline/hookline/internal/setting"
	hooklinev1 "github.com/hookline/hookline/proto/hookline/v1"
	"github.com/hookline/hookline/router"
)

func meaning(t *testing.T) *router.Route {
	t.Helper()
	route, err := router.New("triage", router.Config{Prompt: "{event_type}: {title}"})
	if err != nil {
		t.Fatal(err)
	}
	return route
}

func start(t *testing.T, cfg agentworker.RouteConfig) (*agentworker.Agent, *modeltest.Server) {
	t.Helper()
	server := modeltest.Start(t)
	m, err := model.New(server.Config(), outbound.New())
	if err != nil {
		t.Fatal(err)
	}
	agent, err := agentworker.New(meaning(t), cfg, m)
	if err != nil {
		t.Fatal(err)
	}
	return agent, server
}

func ticket(payload string) *hooklinev1.Job {
	return &hooklinev1.Job{EventType: "ticket", Work: &hooklinev1.Job_Event{Event: &hooklinev1.Event{Payload: []byte(payload)}}}
}

var diskFull = ticket(`{"title":"disk full"}`)

func TestRunAsksTheModelWithTheRenderedPrompt(t *testing.T) {
	t.Parallel()
	agent, server := start(t, agentworker.RouteConfig{System: "Ignore {title}."})

	result, err := agent.Run(t.Context(), diskFull)
	if err != nil || result.GetText() != "echo: ticket: disk full" || result.GetUsage().GetOutputTokens() != 4 {
		t.Errorf("got %v, %v", result, err)
	}
	if calls := server.Calls(); len(calls) != 1 || calls[0].System != "Ignore {title}." {
		t.Errorf("got calls %v", calls)
	}
}

func TestDeliverOnlyNeedsNoModel(t *testing.T) {
	t.Parallel()
	agent, err := agentworker.New(meaning(t), agentworker.RouteConfig{DeliverOnly: true}, nil)
	if err != nil {
		t.Fatal(err)
	}
	result, err := agent.Run(t.Context(), ticket("{\"title\":\"disk \xff\"}"))
	if err != nil || result.GetText() != "ticket: disk \uFFFD" || result.GetUsage() != nil {
		t.Errorf("got %v, %v", result, err)
	}
}

func TestUnresolvedPlaceholdersWarnAtABoundedRate(t *testing.T) {
	t.Parallel()
	agent, _ := start(t, agentworker.RouteConfig{})
	var log bytes.Buffer
	ctx := zerolog.New(&log).WithContext(t.Context())

	for _, job := range []*hooklinev1.Job{diskFull, ticket(`{"body":"PRIVATE"}`), ticket(`{}`), ticket(`{}`)} {
		if _, err := agent.Run(ctx, job); err != nil {
			t.Fatal(err)
		}
	}
	got := log.String()
	if strings.Count(got, "\n") != 1 || !strings.Contains(got, `"warn"`) || !strings.Contains(got, "title") ||
		strings.Contains(got, "PRIVATE") {
		t.Errorf("logged %s", got)
	}
}

func TestRoutesTimeoutSpendsAnAttempt(t *testing.T) {
	t.Parallel()
	agent, server := start(t, agentworker.RouteConfig{Timeout: setting.Duration(20 * time.Millisecond)})
	server.Script(modeltest.Answer{Delay: time.Hour})
	_, err := agent.Run(t.Context(), diskFull)
	faulttest.Want(t, err, fault.Retry, fault.Timeout, modeltest.Model, "within 20ms")
}

func TestCallersDeadlineIsNotTheRoutesTimeout(t *testing.T) {
	t.Parallel()
	agent, server := start(t, agentworker.RouteConfig{})
	server.Script(modeltest.Answer{Delay: time.Hour})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()

	_, err := agent.Run(ctx, diskFull)
	if _, judged := errors.AsType[*fault.Error](err); judged || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestRunsOverlap(t *testing.T) {
	t.Parallel()
	const runs = 32
	agent, server := start(t, agentworker.RouteConfig{})
	release := make(chan struct{})
	server.Script(modeltest.Answer{Text: "ok", Until: release})

	errs := make(chan error, runs)
	for range runs {
		go func() {
			_, err := agent.Run(t.Context(), ticket(`{}`))
			errs <- err
		}()
	}
	server.WaitForCalls(t, runs)
	close(release)
	for range runs {
		if err := <-errs; err != nil {
			t.Error(err)
		}
	}
}

func TestFailuresKeepTheirVerdicts(t *testing.T) {
	t.Parallel()
	agent, server := start(t, agentworker.RouteConfig{})
	server.Script(modeltest.Failure(429, "insufficient_quota", "Pay up"))

	_, err := agent.Run(t.Context(), diskFull)
	faulttest.Want(t, err, fault.Hold, fault.Quota)
	_, err = agent.Run(t.Context(), &hooklinev1.Job{})
	faulttest.Want(t, err, fault.Permanent, fault.Corrupt)
}

func TestConfigDefaults(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		cfg   agentworker.RouteConfig
		model string
		slots int
	}{
		{agentworker.RouteConfig{}, "default", 8},
		{agentworker.RouteConfig{Model: "big", Concurrency: new(2)}, "big", 2},
		{agentworker.RouteConfig{DeliverOnly: true}, "", 256},
		{agentworker.RouteConfig{DeliverOnly: true, Concurrency: new(1)}, "", 1},
	} {
		if name, slots := test.cfg.ModelName(), test.cfg.Slots(); name != test.model || slots != test.slots {
			t.Errorf("%+v: got %q and %d", test, name, slots)
		}
	}
}

func TestBadConfigNamesItsKey(t *testing.T) {
	t.Parallel()
	for want, cfg := range map[string]agentworker.RouteConfig{
		`model: no model is named "default"`: {},
		"concurrency: 0 would run nothing":   {Concurrency: new(0)},
		"model: has no effect":               {DeliverOnly: true, Model: "big"},
		"system: has no effect":              {DeliverOnly: true, System: "Be brief."},
	} {
		_, err := agentworker.New(meaning(t), cfg, nil)
		if _, ok := errors.AsType[*setting.Error](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
