// Package tree reads YAML as a plain tree of maps, lists and scalars that know their lines.
// Aliases and merge keys are resolved, and no error quotes the source, which may hold secrets.
package tree

import (
	"fmt"
	"slices"
	"strconv"
)

// Kind is the shape of a value.
type Kind int

// The kinds.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// Node is one value. Aliases share nodes, so a parsed tree must not be changed.
type Node struct {
	Kind Kind
	// Line starts at 1.
	Line int
	// Text is a scalar or a null as spelled. It is empty for a key that has nothing after it.
	Text string
	// Plain is set for a scalar without quotes, which may stand for a number or a bool.
	Plain   bool
	Items   []*Node
	Entries []Entry
}

// Entry is a key of a map, with its value.
type Entry struct {
	Key   string
	Line  int
	Value *Node
	// Bare is set for a key inside { } that has no colon, as in {message}.
	Bare bool
}

// Blank reports whether nothing at all was written, as opposed to null.
func (n *Node) Blank() bool { return n.Kind == Null && n.Text == "" }

// Get follows keys through maps. It gives nil if one is missing or n is nil.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		entry, ok := n.entry(key)
		if !ok {
			return nil
		}
		n = entry.Value
	}
	return n
}

// LineOf gives the line of the value at path, or of the nearest one above it that exists.
func (n *Node) LineOf(path []string) int {
	line := n.Line
	for _, step := range path {
		if entry, ok := n.entry(step); ok {
			n, line = entry.Value, entry.Line
			continue
		}
		index, err := strconv.Atoi(step)
		switch {
		case err == nil && index >= 0 && index < len(n.Items):
			n, line = n.Items[index], n.Items[index].Line
		case step != "0": // "0" names a lone value, which counts as a list of one
			return line
		}
	}
	return line
}

func (n *Node) entry(key string) (Entry, bool) {
	if n == nil {
		return Entry{}, false
	}
	index := slices.IndexFunc(n.Entries, func(entry Entry) bool { return entry.Key == key })
	if index < 0 {
		return Entry{}, false
	}
	return n.Entries[index], true
}

// Error is YAML that cannot be read.
type Error struct {
	// Line is zero for a fault of the whole file.
	Line    int
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}

func errorAt(line int, format string, args ...any) *Error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}
