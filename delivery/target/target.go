// Package target sends a message to one place. Each kind is one file and one row of kinds.
package target

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hookline/hookline/internal/outbound"
	"github.com/hookline/hookline/internal/setting"
)

const defaultSlots = 16

// kinds makes the empty options of each `type`.
var kinds = map[string]func() options{
	"http": func() options { return new(HTTPOptions) },
	"log":  func() options { return new(logOptions) },
}

// options is a kind's own config keys.
type options interface {
	// open checks the keys, and connects to nothing.
	open(client *outbound.Client) (sender, error)
}

type sender interface {
	send(ctx context.Context, message Message) (reply string, err error)
	probe(ctx context.Context) error
}

// Config is one entry under `targets`.
type Config struct {
	Type string `yaml:"type"`
	// Concurrency is how many messages are sent at once.
	Concurrency *int `yaml:"concurrency"`

	options options
}

// Options returns a pointer to the keys that belong to the Type, such as [*HTTPOptions], for the
// loader to fill. Each call returns the same one.
func (c *Config) Options() (any, error) {
	if c.options == nil {
		empty, ok := kinds[c.Type]
		if !ok {
			known := strings.Join(slices.Sorted(maps.Keys(kinds)), ", ")
			if c.Type == "" {
				return nil, setting.Errorf("type", "is missing; use one of: %s", known)
			}
			return nil, setting.Errorf("type", "%q is not a kind of target; use one of: %s", c.Type, known)
		}
		c.options = empty()
	}
	return c.options, nil
}

// Slots is how many messages the target may be sent at once.
func (c Config) Slots() int {
	if c.Concurrency == nil {
		return defaultSlots
	}
	return *c.Concurrency
}

// Message is a result as a target sees it.
type Message struct {
	// ID is the same each time that this result is sent to this target.
	ID         string
	Route      string
	Event      string
	DeliveryID string
	Text       string
	// Output is JSON, where the route asks for a structured answer.
	Output []byte
}

// Target is one configured destination. It is safe for concurrent use.
type Target struct {
	name   string
	sender sender
}

// New checks cfg, and connects to nothing.
func New(name string, cfg Config, client *outbound.Client) (*Target, error) {
	if _, err := cfg.Options(); err != nil {
		return nil, err
	}
	if cfg.Slots() < 1 {
		return nil, setting.Errorf("concurrency", "%d would send nothing; use 1 or more", cfg.Slots())
	}
	opened, err := cfg.options.open(client)
	if err != nil {
		return nil, err
	}
	return &Target{name: name, sender: opened}, nil
}

// Name is the target's key under `targets`.
func (t *Target) Name() string { return t.name }

// Send makes one attempt, and returns the service's answer in brief. An error carries a verdict,
// unless it wraps that of ctx.
func (t *Target) Send(ctx context.Context, message Message) (reply string, err error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	return t.sender.send(ctx, message)
}

// Probe checks that the target can be reached, and sends no message.
func (t *Target) Probe(ctx context.Context) error { return t.sender.probe(ctx) }
