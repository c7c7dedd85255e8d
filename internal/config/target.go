package config

import (
	"maps"

	"github.com/hookline/hookline/delivery"
	"github.com/hookline/hookline/delivery/target"
	"github.com/hookline/hookline/internal/setting"
)

// Target is an entry under `targets`.
type Target struct {
	Name   string
	Config target.Config
	// Target and Courier are nil without the delivery role.
	Target  *target.Target
	Courier *delivery.Courier
}

// Slots is how many messages the target may be sent at once.
func (t *Target) Slots() int { return t.Config.Slots() }

func (b builder) addTarget(name string, cfg target.Config) {
	path, opts := []string{"targets", name}, b.config.origin.opts
	added, decoded := &Target{Name: name, Config: cfg}, !b.failed(path)
	b.add(path, checkName(name, maps.Keys(b.config.Targets)))
	b.config.Targets[name] = added
	switch {
	case !decoded:
	case name == target.LogName && cfg.Type != target.LogName:
		b.add(path, setting.Errorf("type", "%q is the name of the built-in log; give this target another name", name))
	case opts.Needs.Delivery || cfg.Slots() < 1: // every role relies on the slots, and New refuses bad ones first
		var err error
		added.Target, err = target.New(name, cfg, opts.Client)
		added.Courier = delivery.New(added.Target)
		b.add(path, err)
	}
}

func (c *Config) closeTargets() {
	for _, built := range c.Targets {
		if built.Target != nil {
			built.Target.Close()
		}
	}
}
