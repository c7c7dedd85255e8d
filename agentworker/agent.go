// Package agentworker turns an event into a result: it renders the route's prompt, and asks the
// route's model. Retrying, holding and concurrency are the bus's.
package agentworker

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/hookline/hookline/agentworker/model"
	"github.com/hookline/hookline/internal/fault"
	"github.com/hookline/hookline/internal/setting"
	hooklinev1 "github.com/hookline/hookline/proto/hookline/v1"
	"github.com/hookline/hookline/router"
)

// Agent runs the events of one route. It is safe for concurrent use.
type Agent struct {
	meaning *router.Route
	model   *model.Model // nil for deliver_only
	system  string
	timeout time.Duration

	unresolvedWarning rate.Sometimes
}

// New checks cfg. m is the model that [RouteConfig.ModelName] names, and nil for deliver_only.
func New(meaning *router.Route, cfg RouteConfig, m *model.Model) (*Agent, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if cfg.DeliverOnly {
		m = nil
	} else if m == nil {
		return nil, setting.Errorf("model", "no model is named %q; add it under models, or set deliver_only: true", cfg.ModelName())
	}
	return &Agent{
		meaning:           meaning,
		model:             m,
		system:            cfg.System,
		timeout:           cmp.Or(time.Duration(cfg.Timeout), defaultTimeout),
		unresolvedWarning: rate.Sometimes{Interval: time.Minute},
	}, nil
}

// Run makes one attempt at the job's event. An error carries a verdict, unless it wraps that of ctx.
func (a *Agent) Run(ctx context.Context, job *hooklinev1.Job) (*hooklinev1.Result, error) {
	if job.GetEvent() == nil {
		return nil, fault.New(fault.Permanent, fault.Corrupt, "the job holds no event to run")
	}
	prompt := a.render(ctx, job)
	if a.model == nil {
		// A result that is not UTF-8 could not be stored.
		return &hooklinev1.Result{Text: strings.ToValidUTF8(prompt, "\uFFFD")}, nil
	}

	bounded, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	answer, err := a.model.Ask(bounded, model.Request{System: a.system, Prompt: prompt})
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, fault.New(fault.Retry, fault.Timeout,
			"%s did not answer within %s; raise the route's timeout, or lower its concurrency", a.model, a.timeout)
	}
	if err != nil {
		return nil, err
	}
	return &hooklinev1.Result{Text: answer.Text, Usage: answer.Usage}, nil
}

func (a *Agent) render(ctx context.Context, job *hooklinev1.Job) string {
	rendered := a.meaning.Prompt(router.Event{Type: job.GetEventType(), Payload: job.GetEvent().GetPayload()})
	if len(rendered.Unresolved) > 0 {
		a.unresolvedWarning.Do(func() {
			zerolog.Ctx(ctx).Warn().Strs("placeholders", rendered.Unresolved).
				Msg("the prompt names fields that the payload lacks; this is logged once a minute at most")
		})
	}
	return rendered.Text
}
