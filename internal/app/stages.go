package app

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/hookline/hookline/internal/bus"
	"github.com/hookline/hookline/internal/config"
)

// wiring joins routes to the bus. It outlives each config.
type wiring struct {
	bus     *bus.Bus
	roles   Roles
	metrics prometheus.Registerer
	log     zerolog.Logger
}

// stages lists what the process consumes.
func (w *wiring) stages(cfg *config.Config, routes []*config.Route) []bus.Stage {
	var all []bus.Stage
	for _, route := range routes {
		if w.roles.Worker {
			all = append(all, w.runStage(cfg, route))
		}
		if w.roles.Delivery {
			all = append(all, w.deliveryStages(cfg, route, notified(route)...)...)
		}
	}
	return all
}
