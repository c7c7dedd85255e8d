package router

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// The bounds of a digest, which hold its cost down whatever the payloads are.
const (
	digestFields = 200
	digestDepth  = 8
	// countedValues is how many different values of one field are counted, and shownValues shown.
	countedValues = 1000
	shownValues   = 10
	pathBytes     = 200
	valueLength   = 200
	sectionBytes  = 6000
	sampleLength  = 2000
	loneLength    = 18_000
)

// Member is one event of a group.
type Member struct {
	Type string
	// Payload is JSON.
	Payload []byte
	At      time.Time
}

// Digest sums up the events of a group, given oldest first, in 20,000 characters at most.
func Digest(members []Member) string {
	if len(members) == 1 {
		return "1 event:\n" + display(view(members[0].Payload), loneLength)
	}
	t := tally{byPath: map[string]*fieldTally{}}
	for i, m := range members {
		if t.member = i + 1; m.Type != "" {
			t.count([]byte("(event type)"), textValue(m.Type))
		}
		t.walk(make([]byte, 0, pathBytes), view(m.Payload), 0)
	}

	var shared, differing []string
	// The fields with few values say the most, and come first in case the rest is cut.
	slices.SortStableFunc(t.fields, func(a, b *fieldTally) int { return cmp.Compare(len(a.counts), len(b.counts)) })
	for _, field := range t.fields {
		if values := field.commonest(); len(values) == 1 && field.members == len(members) {
			shared = append(shared, field.path+": "+shown(values[0]))
		} else {
			differing = append(differing, field.path+": "+field.spread(values))
		}
	}
	first, last := members[0].At.UTC(), members[len(members)-1].At.UTC()
	var text strings.Builder
	fmt.Fprintf(&text, "%d events over %s, from %s to %s.\n", len(members), last.Sub(first).Abs().Round(time.Second),
		first.Format(time.RFC3339), last.Format(time.RFC3339))
	writeSection(&text, "The same in all", shared)
	writeSection(&text, "Differing, with how often each value occurs", differing)
	if t.skipped {
		fmt.Fprintf(&text, "\nOnly the first %d fields were compared.\n", digestFields)
	}
	text.WriteString("\nSamples:")
	for _, i := range slices.Compact([]int{0, len(members) / 2, len(members) - 1}) {
		fmt.Fprintf(&text, "\nEvent %d: %s", i+1, cut(view(members[i].Payload).Raw, sampleLength))
	}
	return strings.ToValidUTF8(text.String(), "\uFFFD")
}

func writeSection(text *strings.Builder, title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	end := text.Len() + sectionBytes
	fmt.Fprintf(text, "\n%s:\n", title)
	for i, line := range lines {
		if text.Len()+len(line) > end {
			fmt.Fprintf(text, "- and %d more fields\n", len(lines)-i)
			return
		}
		fmt.Fprintf(text, "- %s\n", line)
	}
}

// tally counts the values at each path. All the items of a list share one, which ends in *.
type tally struct {
	fields []*fieldTally
	byPath map[string]*fieldTally
	// member numbers the one being counted, from 1.
	member  int
	skipped bool
}

type fieldTally struct {
	path string
	// counts shares the payloads' memory.
	counts map[string]int
	// uncounted is the occurrences of values that found no room.
	uncounted           int
	members, lastMember int
}

func (t *tally) walk(path []byte, value gjson.Result, depth int) {
	if value.Type != gjson.JSON || depth == digestDepth {
		t.count(path, value)
		return
	}
	if depth > 0 {
		path = append(path, '.')
	}
	value.ForEach(func(key, child gjson.Result) bool {
		name := "*"
		if key.Type == gjson.String {
			name = key.Raw[1 : len(key.Raw)-1] // With its escapes, it stays on one line.
		}
		t.walk(append(path, name[:min(len(name), max(pathBytes-len(path), 0))]...), child, depth+1)
		return true
	})
}

func (t *tally) count(path []byte, value gjson.Result) {
	field := t.byPath[string(path)]
	if field == nil {
		if len(t.fields) == digestFields {
			t.skipped = true
			return
		}
		field = &fieldTally{path: cmp.Or(string(path), "(payload)"), counts: map[string]int{}}
		t.fields, t.byPath[string(path)] = append(t.fields, field), field
	}
	if field.lastMember != t.member {
		field.members, field.lastMember = field.members+1, t.member
	}
	if text := cmp.Or(value.Raw, value.Str); len(field.counts) < countedValues || field.counts[text] > 0 {
		field.counts[text]++
	} else {
		field.uncounted++
	}
}

func (f *fieldTally) commonest() []string {
	return slices.SortedFunc(maps.Keys(f.counts), func(a, b string) int { return cmp.Or(f.counts[b]-f.counts[a], strings.Compare(a, b)) })
}

func (f *fieldTally) spread(values []string) string {
	count := min(len(values), shownValues)
	if len(values) > count && f.counts[values[0]] == 1 {
		count = 3 // They are ids or times.
	}
	parts := make([]string, count)
	for i, value := range values[:count] {
		parts[i] = fmt.Sprintf("%s ×%d", shown(value), f.counts[value])
	}
	switch rest := len(values) - count; {
	case f.uncounted > 0:
		parts = append(parts, fmt.Sprintf("and over %d other values", rest))
	case rest > 0:
		parts = append(parts, fmt.Sprintf("and %d other values", rest))
	}
	return strings.Join(parts, ", ")
}

func shown(value string) string { return cut(value, valueLength) }
