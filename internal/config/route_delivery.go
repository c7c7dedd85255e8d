package config

import (
	"maps"
	"slices"
	"strconv"
)

// RouteDelivery is the built part of a route that concerns its targets.
type RouteDelivery struct{}

func (b builder) checkTargets(route *Route, path []string) {
	cfg, declared := route.Config.Delivery, slices.Collect(maps.Keys(b.config.Targets))
	known := true
	check := func(name string, keys ...string) {
		if b.config.Targets[name] == nil {
			known = false
			at := slices.Concat(path, keys)
			b.addf(b.root.LineOf(at), at, "no target named %q is declared under targets; %s", name, suggest(name, declared))
		}
	}
	for index, name := range cfg.Deliver {
		check(name, "deliver", strconv.Itoa(index))
	}
	if cfg.OnFailure != "" {
		check(cfg.OnFailure, "on_failure")
	}
	if known {
		b.add(path, cfg.Validate(declared))
	}
}
