package markup_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hookline/hookline/delivery/markup"
)

func TestSplit(t *testing.T) {
	t.Parallel()
	const family = "👩‍👩‍👧" // five code points
	for _, test := range []struct {
		name     string
		dialect  markup.Dialect
		max      int
		markdown string
		want     []string
	}{
		{"blank", markup.Slack, 10, " \n```\n```", nil},
		{"an exact fit", markup.Slack, 7, "one two", []string{"one two"}},
		{"at a paragraph", markup.Slack, 20, "one two three\n\nfour five six", []string{"one two three", "four five six"}},
		{"at a sentence", markup.Slack, 22, "One two three. Four five six.", []string{"One two three.", "Four five six."}},
		{"before a heading", markup.Discord, 26, "one two three\n# Four\nfive six seven", []string{"one two three", "# Four\n\nfive six seven"}},
		{"in a style", markup.Telegram, 16, "**one two three**", []string{"<b>one two</b>", "<b>three</b>"}},
		{"in code", markup.Discord, 25, "```go\none()\n  two()\n  three()\n```", []string{"```go\none()\n  two()\n```", "```go\n  three()\n```"}},
		{"in an item", markup.GitHub, 13, "1. one two three\n2. a", []string{"1. one two", "three\n\n2. a"}},
		{"before a command", markup.GitLab, 12, "one two /close it", []string{"one two", `\/close it`}},
		{"between clusters", markup.Plain, 12, family + family + family, []string{family + family, family}},
		{"between entities", markup.Slack, 12, "&&&", []string{"&amp;&amp;", "&amp;"}},
		{"around a link", markup.Slack, 24, "one two [a b](https://a.test)", []string{"one two", "<https://a.test|a b>"}},
		{"a link too long", markup.Slack, 24, "[one two three four](https://a.test)", []string{"one two three four", "(<https://a.test>)"}},
		{"a table too long", markup.GitHub, 20, "|a|b|\n|-|-|\n|c|d|", []string{"```\na | b\n```", "```\n--+--\nc | d\n```"}},
		{"100 elements", markup.Telegram, 4096, strings.Repeat("@a ", 100), []string{strings.Repeat("<code>@a</code> ", 99) + "<code>@a</code>"}},
		{"a limit under one escape", markup.Slack, 1, "a&", []string{"a", "&amp;"}},
	} {
		got := markup.Parse(test.markdown).Split(test.dialect, markup.Limit{Max: test.max, Unit: markup.CodePoints})
		if !slices.Equal(got, test.want) {
			t.Errorf("%s:\n got %q\nwant %q", test.name, got, test.want)
		}
	}
}

func TestALongAnswerArrivesWholeEverywhere(t *testing.T) {
	t.Parallel()
	text, findings := answer(10_000)
	if characters := len([]rune(text)); characters < 9000 {
		t.Fatalf("the answer has only %d characters", characters)
	}
	var wanted []string
	for n := range findings {
		for _, piece := range []string{"Finding N 🔥", "db-N", "disk < 5%", "List<String>", "👩‍👩‍👧 plan & its nightly", "the runbook",
			"https://wiki.test/disk?a=1&b=2", "@bob", "if free < limit && !paused {", `alert("disk-N")`, "Host", "db-N", "4 GB"} {
			wanted = append(wanted, ink(strings.ReplaceAll(piece, "N", fmt.Sprint(n))))
		}
	}
	document := markup.Parse(text)
	for _, s := range services {
		for _, limit := range []markup.Limit{discordLimit, {Max: 4096, Unit: markup.CodePoints}, {Max: 4000, Unit: markup.JSONBytes}} {
			checkOrder(t, s, wanted, ink(s.deliver(t, document, limit).reachable))
			parts := document.Split(s.dialect, limit)
			for _, part := range parts[:len(parts)-1] {
				if size := limit.Unit.Len(part); size < limit.Max*2/3 {
					t.Errorf("%v: a part uses only %d of %d", s.dialect, size, limit.Max)
				}
			}
		}
	}
}

func TestTelegramGetsNoMoreElementsThanItReads(t *testing.T) {
	t.Parallel()
	parts := markup.Parse(strings.Repeat("@a ", 101)).Split(markup.Telegram, markup.Limit{Max: 4096})
	if len(parts) != 2 || strings.Count(parts[0], "<code>") > 100 {
		t.Errorf("got %q", parts)
	}
}

func TestHostileTextArrivesWellFormed(t *testing.T) {
	t.Parallel()
	for name, text := range hostile(4 << 10) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			document := markup.Parse(text)
			for _, s := range services {
				if s.deliver(t, document, discordLimit).shown == "" {
					t.Errorf("%v shows nothing", s.dialect)
				}
			}
		})
	}
}
