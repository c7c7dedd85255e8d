package app

import (
	"context"
	"time"

	"github.com/hookline/hookline/dlq"
	"github.com/hookline/hookline/internal/admin"
	"github.com/hookline/hookline/internal/bus"
)

const guestPoll = 500 * time.Millisecond

func (p *process) letterQueue() *dlq.Queue {
	return dlq.New(p.bus, letterPipeline{p.routes, p.bus, p.bus.NewPauses()}, p.Log)
}

// letterAPI is the admin API's part for dead letters. It is built before the broker answers.
func (p *process) letterAPI() admin.LetterAPI { return admin.LetterAPI{Letters: p.letters} }

// letterChores run from when the broker answers until the process stops.
func (p *process) letterChores() (chores []func(context.Context)) {
	if p.Roles.Admin {
		chores = append(chores, p.letters.KeepIndex, func(ctx context.Context) { p.bus.Lead(ctx, "redrives", p.letterQueue().Run) })
	}
	if p.Roles.Delivery {
		announcer := dlq.Announcer{Feed: p.bus, Send: p.bus.Enter, TargetOf: p.routes.failureTarget, Log: p.Log}
		chores = append(chores, p.hostGuests, func(ctx context.Context) { p.bus.Lead(ctx, "on_failure", announcer.Run) })
	}
	return chores
}

func (r *routes) failureTarget(name string) string {
	if route := r.find(name); route != nil {
		return route.Config.Delivery.OnFailure
	}
	return ""
}

// hostGuests delivers what redrives send to a target that is not among its route's, for as long as they need it.
func (p *process) hostGuests(ctx context.Context) {
	var workers *bus.Workers
	for queue, pauses := p.letterQueue(), p.bus.NewPauses(); ctx.Err() == nil; {
		// After an error the stages stay as they are.
		if guests, err := queue.Guests(ctx); err == nil && (len(guests) > 0 || workers != nil) {
			if workers == nil {
				workers = p.bus.StartWorkers() //nolint:contextcheck // Workers outlive ctx, until Stop.
				_ = workers.AnswerRollCalls()  // Only status would miss it.
			}
			if _, err := pauses.Read(ctx); err == nil {
				pauses.Govern(workers, p.routes.guestStages(guests))
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(guestPoll):
		}
	}
	if workers != nil {
		p.stopGuests(context.WithoutCancel(ctx), workers)
	}
}

func (p *process) stopGuests(ctx context.Context, workers *bus.Workers) {
	grace, cancel := context.WithTimeout(ctx, time.Duration(p.Settings.ShutdownGrace))
	defer cancel()
	go func() {
		select {
		case <-p.Hurry:
			cancel()
		case <-grace.Done():
		}
	}()
	workers.Stop(grace)
}

func (r *routes) guestStages(guests []dlq.Path) (stages []bus.Stage) {
	cfg := r.currentConfig()
	for _, guest := range guests {
		if route, target := r.find(guest.Route), cfg.Targets[guest.Target]; route != nil && target != nil && !reaches(route, guest.Target) {
			stages = append(stages, r.wiring.deliveryStage(route, target, false))
		}
	}
	return stages
}
