package app

import (
	"github.com/hookline/hookline/internal/status"
	"github.com/hookline/hookline/internal/telemetry"
)

func (p *process) isReady() bool { return p.ready.Load() && p.bus.Healthy() }

// observe comes before any stage starts.
func (p *process) observe() {
	telemetry.RegisterProcess(p.metrics, p.Roles.String(), p.isReady, func() bool { return !p.configFaulty.Load() })
	p.bus.Observe(telemetry.NewJobs(p.metrics).Of)
}

// watchFleet adds the gauges of the whole fleet to this process's metrics.
func (p *process) watchFleet(reporter *status.Reporter) *telemetry.Fleet {
	fleet := telemetry.NewFleet(reporter.Read, func() bool { return p.routes.loaded.Load() && p.bus.Healthy() })
	p.metrics.MustRegister(fleet)
	return fleet
}
