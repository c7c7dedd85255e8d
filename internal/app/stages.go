package app

import (
	"context"
	"slices"

	"github.com/hookline/hookline/internal/bus"
	"github.com/hookline/hookline/internal/config"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// stages lists what a process with the given roles consumes.
func stages(routes []*config.Route, targets map[string]*config.Target, roles Roles) []bus.Stage {
	var all []bus.Stage
	for _, route := range routes {
		if roles.Worker {
			all = append(all, runStage(route))
		}
		if !roles.Delivery {
			continue
		}
		names := route.Config.Delivery.Targets()
		if told := route.Config.Delivery.OnFailure; told != "" && !slices.Contains(names, told) {
			names = append(slices.Clone(names), told)
		}
		for _, name := range names {
			all = append(all, deliveryStage(route, targets[name]))
		}
	}
	return all
}

func runStage(route *config.Route) bus.Stage {
	targets := route.Config.Delivery.Targets()
	stage := bus.Stage{
		Route:   route.Name,
		Slots:   route.Config.Agent.Slots(),
		Ordered: route.Config.Router.OrderKey != "",
		Handle: func(ctx context.Context, job *pb.Job) (bus.Outcome, error) {
			result, err := route.Agent.Run(ctx, job)
			return bus.Outcome{Result: result, Targets: targets}, err
		},
	}
	if model := route.Config.Agent.ModelName(); model != "" {
		stage.Service = "model." + model
	}
	return stage
}

func deliveryStage(route *config.Route, target *config.Target) bus.Stage {
	return bus.Stage{
		Route:   route.Name,
		Target:  target.Name,
		Slots:   target.Slots(),
		Service: "target." + target.Name,
		Ordered: route.Config.Router.OrderKey != "",
		Handle: func(ctx context.Context, job *pb.Job) (bus.Outcome, error) {
			reply, err := target.Courier.Deliver(ctx, job)
			return bus.Outcome{Reply: reply}, err
		},
	}
}
