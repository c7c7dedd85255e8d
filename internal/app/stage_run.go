package app

import (
	"context"

	"github.com/hookline/hookline/internal/bus"
	"github.com/hookline/hookline/internal/config"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

func (w *wiring) runStage(cfg *config.Config, route *config.Route) bus.Stage {
	stage := bus.Stage{
		Route:     route.Name,
		Slots:     route.Config.Agent.Slots(),
		Ordered:   route.Config.Router.OrderKey != "",
		OnFailure: route.Config.Delivery.OnFailure,
		Handle: func(ctx context.Context, job *pb.Job) (bus.Outcome, error) {
			result, err := route.Agent.Run(ctx, job)
			if err != nil {
				return bus.Outcome{}, err
			}
			return addressed(cfg, route, job, result), nil
		},
	}
	if model := route.Config.Agent.ModelName(); model != "" {
		stage.Service = "model " + model
	}
	return stage
}

// notified names the targets that a route's runs send notices to. Some may be empty.
func notified(route *config.Route) []string { return []string{route.Config.Delivery.OnFailure} }
