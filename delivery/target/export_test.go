package target

import (
	"maps"
	"slices"
)

// Kinds lists the values of `type`.
func Kinds() []string { return slices.Sorted(maps.Keys(kinds)) }
