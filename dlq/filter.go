package dlq

import (
	"fmt"
	"slices"
	"time"

	"github.com/hookline/hookline/internal/bus"
	"github.com/hookline/hookline/internal/fault"
	"github.com/hookline/hookline/router"
)

// Filter selects dead letters. The zero value selects all.
type Filter struct {
	Route  string      `json:"route,omitempty"`
	Stage  Stage       `json:"stage,omitempty"`
	Target string      `json:"target,omitempty"`
	Cause  fault.Cause `json:"cause,omitempty"`
	// Since and Until bound the time of the failure.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Check refuses a filter that could match nothing.
func (f Filter) Check() error {
	for _, name := range []string{f.Route, f.Target} {
		if err := router.CheckName(name); name != "" && err != nil {
			return err
		}
	}
	switch {
	case f.Stage != "" && f.Stage != Run && f.Stage != Delivery:
		return fmt.Errorf("%q is not a stage; use %s or %s", f.Stage, Run, Delivery)
	case f.Stage == Run && f.Target != "":
		return fmt.Errorf("a letter of the %s stage has no target; leave out one of the two", Run)
	case f.Cause != "" && !slices.Contains(fault.Causes(), f.Cause):
		return fmt.Errorf("%q is not a cause; use one of %v", f.Cause, fault.Causes())
	case !f.Until.IsZero() && f.Until.Before(f.Since):
		return fmt.Errorf("until (%s) is before since (%s); swap them", f.Until.Format(time.RFC3339), f.Since.Format(time.RFC3339))
	}
	return nil
}

// query is the part of the filter that the broker applies.
func (f Filter) query() bus.LetterQuery {
	return bus.LetterQuery{Route: f.Route, Target: f.Target, Cause: string(f.Cause)}
}

// matches applies the rest.
func (f Filter) matches(letter Letter) bool {
	return (f.Stage == "" || f.Stage == letter.Stage) &&
		!letter.FailedAt.Before(f.Since) &&
		(f.Until.IsZero() || !letter.FailedAt.After(f.Until))
}
