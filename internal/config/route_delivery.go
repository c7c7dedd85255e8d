package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/hookline/hookline/delivery"
	"github.com/hookline/hookline/delivery/target"
	"github.com/hookline/hookline/internal/setting"
)

func (b builder) checkTargets(route *Route, path []string) {
	cfg, declared := route.Config.Delivery, slices.Collect(maps.Keys(b.config.Targets))
	known := true
	check := func(name string, keys ...string) {
		if b.config.Targets[name] == nil {
			known = false
			b.add(slices.Concat(path, keys), undeclared("target", "targets", name, b.config.Targets))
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
		for _, name := range cfg.Targets() {
			if !b.hasGap(under(path, "output_schema")) {
				b.add(path, setting.At(delivery.CheckWhen(name, b.config.Targets[name].Config.When, route.Config.Agent.OutputSchema), "deliver"))
			}
		}
	}
	var err error
	route.Extra, err = delivery.NewExtra(cfg.Extra, route.Config.Router)
	if b.add(path, err); known && err == nil {
		b.add(path, b.checkDestinations(route))
	}
}

// checkDestinations needs the targets themselves, and so leaves the check to the delivery role.
func (b builder) checkDestinations(route *Route) error {
	cfg := route.Config.Delivery
	var targets []*target.Target
	for _, name := range cfg.Targets() {
		targets = append(targets, b.config.Targets[name].Target)
	}
	if slices.Contains(targets, nil) {
		return nil
	}
	return errors.Join(route.Extra.Check(targets),
		setting.At(b.checkNotified(cfg.OnFailure), "on_failure"),
		setting.At(b.checkNotified(route.Config.Agent.Approvals.Announce), "approvals", "announce"))
}

func (b builder) checkNotified(name string) error {
	if told := b.config.Targets[name]; told != nil && told.Target != nil && told.Target.CheckChoices(nil) != nil {
		return fmt.Errorf("target %s names no destination of its own, and deliver_extra does not apply to notices; "+
			"give it its chat_id, its to, or its repo and issue_number", name)
	}
	return nil
}
