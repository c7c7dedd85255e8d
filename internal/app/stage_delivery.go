package app

import (
	"context"
	"slices"

	"github.com/hookline/hookline/internal/bus"
	"github.com/hookline/hookline/internal/config"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// addressed is the outcome of a run whose result goes to the route's targets.
func addressed(_ *config.Config, route *config.Route, _ *pb.Job, result *pb.Result) bus.Outcome {
	return bus.Outcome{Result: result, Targets: route.Config.Delivery.Targets()}
}

// deliveryStages has a stage for each target of the route, and for those that only get its notices.
func (w *wiring) deliveryStages(cfg *config.Config, route *config.Route, notified ...string) []bus.Stage {
	names := slices.Concat(route.Config.Delivery.Targets(), notified)
	slices.Sort(names)
	var stages []bus.Stage
	for _, name := range slices.Compact(names) {
		if name != "" {
			stages = append(stages, w.deliveryStage(route, cfg.Targets[name]))
		}
	}
	return stages
}

func (w *wiring) deliveryStage(route *config.Route, target *config.Target) bus.Stage {
	return bus.Stage{
		Route:     route.Name,
		Target:    target.Name,
		Slots:     target.Slots(),
		Service:   "target " + target.Name,
		Ordered:   route.Config.Router.OrderKey != "",
		OnFailure: route.Config.Delivery.OnFailure,
		Handle: func(ctx context.Context, job *pb.Job) (bus.Outcome, error) {
			reply, err := target.Courier.Deliver(ctx, job)
			return bus.Outcome{Reply: reply}, err
		},
	}
}
