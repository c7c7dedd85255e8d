package app

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/hookline/hookline/agentworker"
	"github.com/hookline/hookline/internal/bus"
	"github.com/hookline/hookline/internal/config"
)

// wiring joins routes to the bus. It outlives each config.
type wiring struct {
	bus     *bus.Bus
	roles   Roles
	metrics prometheus.Registerer
	log     zerolog.Logger

	mu sync.Mutex
	// worker is made with the first run stage, and config is the latest that had stages.
	worker *agentworker.Worker
	config *config.Config
}

// stages lists what the process consumes.
func (w *wiring) stages(cfg *config.Config, routes []*config.Route) []bus.Stage {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.config = cfg
	var all []bus.Stage
	for _, route := range routes {
		if route.Agent != nil {
			all = append(all, w.runStage(cfg, route))
		}
		if w.roles.Delivery {
			all = append(all, w.deliveryStages(cfg, route)...)
		}
	}
	return all
}

// close stores the last spend and ends the toolsets. It comes after the workers stop, and before the bus closes.
func (w *wiring) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.worker != nil {
		if err := w.worker.Close(); err != nil {
			w.log.Warn().Err(err).Msg("the last spend is not counted against the day's budget")
		}
	}
	if w.config != nil {
		w.config.Close()
	}
}
