package app

import (
	"github.com/hookline/hookline/ingress/kafka"
	"github.com/hookline/hookline/internal/config"
)

// startKafka comes once events can be stored. It does not wait for Kafka, which readiness does not depend on.
func (p *process) startKafka() {
	if p.Roles.Ingress {
		p.routes.change(func() { p.routes.kafka = kafka.New(p.bus, p.Log, p.metrics) })
	}
}

func kafkaSources(routes []*config.Route) (sources []*kafka.Source) {
	for _, route := range routes {
		if route.Kafka != nil {
			sources = append(sources, route.Kafka)
		}
	}
	return sources
}
