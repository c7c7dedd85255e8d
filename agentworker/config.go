package agentworker

import (
	"cmp"
	"time"

	"github.com/hookline/hookline/internal/setting"
)

const (
	// DefaultModel names the model of a route that names none.
	DefaultModel = "default"

	defaultSlots = 8
	// Such a run waits only for the broker, which writes faster the more results it gets at once.
	deliverOnlySlots = 256
	// Long enough for a reasoning model, or for the queue of a local server.
	defaultTimeout = 10 * time.Minute
)

// RouteConfig is the keys of a route that say how its events are run.
type RouteConfig struct {
	// Model names an entry under `models`.
	Model string `yaml:"model"`
	// System is sent as it is written: no payload is rendered into it.
	System string `yaml:"system"`
	// Concurrency is how many events run at once.
	Concurrency *int `yaml:"concurrency"`
	// Timeout bounds one run.
	Timeout setting.Duration `yaml:"timeout"`
	// DeliverOnly makes the rendered prompt the result, with no model.
	DeliverOnly bool `yaml:"deliver_only"`
}

// ModelName names the entry under `models` that the route needs, or is empty if it needs none.
func (c RouteConfig) ModelName() string {
	if c.DeliverOnly {
		return ""
	}
	return cmp.Or(c.Model, DefaultModel)
}

// Slots is how many of the route's events may run at once.
func (c RouteConfig) Slots() int {
	switch {
	case c.Concurrency != nil:
		return *c.Concurrency
	case c.DeliverOnly:
		return deliverOnlySlots
	default:
		return defaultSlots
	}
}

// Validate checks the keys without a model, for a process that runs no agent. [New] calls it too.
func (c RouteConfig) Validate() error {
	switch {
	case c.Slots() < 1:
		return setting.Errorf("concurrency", "%d would run nothing; use 1 or more", c.Slots())
	case c.DeliverOnly && c.Model != "":
		return setting.Errorf("model", "has no effect, because deliver_only calls no model; remove one of the two")
	case c.DeliverOnly && c.System != "":
		return setting.Errorf("system", "has no effect, because deliver_only calls no model; remove one of the two")
	}
	return nil
}
