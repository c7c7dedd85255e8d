package router

import (
	"unsafe"

	"github.com/tidwall/gjson"
)

// lookup finds the values at many paths in one walk over a payload. It does not use gjson's path
// language, in which some keys would be queries.
type lookup struct {
	root  branch
	slots int
}

// branch is a segment of some paths. Its value goes to its slot; the root's is slot 0.
type branch struct {
	segment
	slot     int
	children []*branch
}

// add returns where the value at p will be in the results of [lookup.find].
func (l *lookup) add(p path) (slot int) {
	at := &l.root
next:
	for _, step := range p {
		for _, child := range at.children {
			if child.segment == step {
				at = child
				continue next
			}
		}
		l.slots++
		child := &branch{segment: step, slot: l.slots}
		at.children, at = append(at.children, child), child
	}
	return at.slot
}

// find returns the values by slot. They share the payload's memory, so must not outlive the call
// that was given it.
func (l *lookup) find(payload []byte) []gjson.Result {
	found := make([]gjson.Result, l.slots+1)
	l.root.fill(found, view(payload))
	return found
}

func (b *branch) fill(found []gjson.Result, value gjson.Result) {
	found[b.slot] = value
	wanted := len(b.children)
	if wanted == 0 || value.Type != gjson.JSON {
		return
	}
	value.ForEach(func(key, member gjson.Result) bool {
		for _, child := range b.children {
			if child.matches(key) {
				child.fill(found, member)
				wanted--
			}
		}
		return wanted > 0
	})
}

// matches takes a key as ForEach gives it: a string with its escapes undone, or a list's index.
func (s segment) matches(key gjson.Result) bool {
	if key.Type == gjson.Number {
		return s.wildcard || s.index == int(key.Num)
	}
	return s.wildcard || s.key == key.Str
}

// view reads JSON in place, because a payload may be 25 MiB.
func view(json []byte) gjson.Result {
	return gjson.Parse(unsafe.String(unsafe.SliceData(json), len(json))) //nolint:gosec // read only, and not kept
}

// textValue presents an event's type or a header as a JSON string.
func textValue(text string) gjson.Result { return gjson.Result{Type: gjson.String, Str: text} }
