package dlq

import (
	"context"
	"time"
)

// Pipeline is the present config, and how its stages stand.
type Pipeline interface {
	// Way describes a path. Its error says which part has left the config.
	Way(path Path) (Way, error)
	// Obstacle returns what keeps a path's jobs waiting now, if anything.
	Obstacle(ctx context.Context, path Path) (Obstacle, error)
}

// Path is the stages that a redriven job goes through.
type Path struct {
	Route string
	Runs  bool
	// Target is empty for a run whose result goes to the route's targets.
	Target string
}

// Way is what the config says of a path.
type Way struct {
	// Slots is how many jobs keep it busy.
	Slots      int
	CallsModel bool
	// Timeout is the route's for a run, if it sets one.
	Timeout time.Duration
	// Paces has the rate limits of its targets.
	Paces []Pace
	// Guest means that the target is declared, but that the route does not deliver to it.
	Guest bool
	// Reworded means that the target filters or templates its messages, and Addressed that the
	// route chooses their destination.
	Reworded, Addressed bool
}

// Pace is the rate at which a target may be posted to for hours on end.
type Pace struct {
	Target    string
	PerMinute float64
	// Apart means that each destination has that rate to itself.
	Apart bool
}

// Obstacle is a hold or a pause. The zero value is none.
type Obstacle struct {
	Reason string
	// Throttled means that it ends by itself.
	Throttled bool
}
