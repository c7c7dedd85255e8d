package app

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hookline/hookline/agentworker/budget"
	"github.com/hookline/hookline/ingress/api"
	"github.com/hookline/hookline/internal/config"
	"github.com/hookline/hookline/internal/fault"
)

const sparePoll = 500 * time.Millisecond

// configured is the routes of the config file and of its API keys. r.mu must be held.
func (r *routes) configured() []*config.Route {
	all := slices.Concat(r.config.Routes, r.config.API.Routes)
	if spare := r.config.API.Spare; spare != nil && r.spareInUse {
		all = append(all, spare)
	}
	return all
}

// awaitSpare serves the route of API_SERVER_KEY once an ingress has made its streams. So no other
// role needs the key, and a fleet without one has no such route.
func (r *routes) awaitSpare(ctx context.Context) {
	ticker := time.NewTicker(sparePoll)
	defer ticker.Stop()
	for {
		if spare := r.currentConfig().API.Spare; spare != nil {
			inUse, err := r.bus.HasRoute(ctx, spare.Name)
			if inUse {
				r.change(func() { r.spareInUse = true })
			}
			if inUse || err == nil && r.settings.Embedded() {
				return
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// obstacle leaves out what cannot be read, since the caller is then told of the store.
func (r *routes) obstacle(ctx context.Context, name string) api.Obstacle {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	route := r.find(name)
	if route == nil {
		return api.Obstacle{}
	}
	if pauses, _ := r.pauses.Read(ctx); pauses.GetRoutes()[name] != nil {
		return api.Obstacle{Cause: fault.Unavailable, Reason: "An operator has paused this key's route, " + name + "."}
	}
	agent := route.Config.Agent
	if spent, _ := budget.SpentToday(ctx, r.bus, name); spent.Reaches(agent.Budget.DayLimit()) {
		return api.Obstacle{Cause: fault.Budget, Reason: fmt.Sprintf("This key has spent its budget for the day: %s. It is renewed at %s.",
			spent.Against(agent.Budget.DayLimit()), budget.Renewal().Format(time.RFC3339))}
	}
	hold, _ := r.bus.ReadHold(ctx, agent.LastService())
	if hold == nil {
		return api.Obstacle{}
	}
	return api.Obstacle{Cause: fault.Cause(hold.GetCause()), Reason: "The model is held: " + hold.GetError() + ".", Held: true}
}
