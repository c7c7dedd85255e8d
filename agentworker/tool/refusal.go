package tool

import "fmt"

// RefusalReason is what a refused call reached for. The list is short and fixed, for a metric's label.
type RefusalReason string

// The reasons.
const (
	RefusedTool       RefusalReason = "tool"       // not granted to the route; the loop finds these
	RefusedPath       RefusalReason = "path"       // outside the root, or hidden
	RefusedHost       RefusalReason = "host"       // not among the hosts, at first or after a redirect
	RefusedMethod     RefusalReason = "method"     // not among the methods
	RefusedRepository RefusalReason = "repository" // not among the repositories
	RefusedAddress    RefusalReason = "address"    // a listed name that resolves to a forbidden address
)

// RefusalReasons lists every reason.
func RefusalReasons() []RefusalReason {
	return []RefusalReason{RefusedTool, RefusedPath, RefusedHost, RefusedMethod, RefusedRepository, RefusedAddress}
}

// Refusal is the error of a call outside its grant.
type Refusal struct { //nolint:errname // it is a decision, and reads as one where it is counted
	Reason RefusalReason
	// Detail says what was asked for, and what is granted.
	Detail string
}

func (r *Refusal) Error() string { return "refused: " + r.Detail }

func refuse(reason RefusalReason, format string, args ...any) error {
	return &Refusal{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}
