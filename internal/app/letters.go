package app

import (
	"context"

	"github.com/hookline/hookline/dlq"
	"github.com/hookline/hookline/internal/admin"
)

// letterAPI is the admin API's part for dead letters. It is built before the broker answers.
func (p *process) letterAPI() admin.LetterAPI {
	return admin.LetterAPI{Letters: dlq.New(p.bus)}
}

// letterChores run from when the broker answers until the process stops.
func (p *process) letterChores() []func(context.Context) {
	if !p.Roles.Delivery {
		return nil
	}
	announcer := dlq.Announcer{Feed: p.bus, Send: p.bus.Enter, TargetOf: p.routes.failureTarget, Log: p.Log}
	return []func(context.Context){func(ctx context.Context) { p.bus.Lead(ctx, "on_failure", announcer.Run) }}
}

func (r *routes) failureTarget(name string) string {
	if route := r.find(name); route != nil {
		return route.Config.Delivery.OnFailure
	}
	return ""
}
