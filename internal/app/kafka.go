package app

import (
	"fmt"

	"github.com/hookline/hookline/ingress/kafka"
	"github.com/hookline/hookline/internal/config"
)

// startKafka comes once events can be stored. It does not wait for Kafka, which readiness does not depend on.
func (p *process) startKafka() {
	if p.Roles.Ingress {
		p.routes.change(func() { p.routes.kafka = kafka.New(p.bus, p.Log, p.metrics) })
	}
}

// CheckAddress refuses a route that no sample can be sent to.
func CheckAddress(route *config.Route) error {
	if route.Config.HasAddress() {
		return nil
	}
	return fmt.Errorf("route %s reads Kafka and has no webhook address; produce a record to its topic, "+
		"try one offline with `hookline webhook preview`, or give the route a secret", route.Name)
}

func kafkaSources(routes []*config.Route) (sources []*kafka.Source) {
	for _, route := range routes {
		if route.Kafka != nil {
			sources = append(sources, route.Kafka)
		}
	}
	return sources
}
