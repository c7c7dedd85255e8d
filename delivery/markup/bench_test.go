package markup_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/hookline/hookline/delivery/markup"
)

const sampleAnswer = "## Finding {n} 🔥\n\nOn **db-{n}** the alert says disk < 5% free, and `List<String>` grows without bound. " +
	"The family 👩‍👩‍👧 plan & its _nightly_ export are affected; see [the runbook](https://wiki.test/disk?a=1&b=2).\n\n" +
	"- Owner: @bob\n- Since: 03:12 UTC\n\n```go\nif free < limit && !paused {\n\talert(\"disk-{n}\")\n}\n```\n\n" +
	"| Host | Free |\n|---|--:|\n| db-{n} | 4 GB |\n\n"

// answer is a model's typical answer of at least size bytes.
func answer(size int) (text string, findings int) {
	var out strings.Builder
	for ; out.Len() < size; findings++ {
		out.WriteString(strings.ReplaceAll(sampleAnswer, "{n}", strconv.Itoa(findings)))
	}
	return out.String(), findings
}

// hostile returns texts of about size bytes that are hard on a Markdown parser or on the splitter.
func hostile(size int) map[string]string {
	fill := func(piece string) string { return strings.Repeat(piece, size/len(piece)) }
	half := func(piece string) string { return strings.Repeat(piece, size/2/len(piece)) }
	var backticks, staircase strings.Builder
	for n := 1; backticks.Len() < size; n++ {
		backticks.WriteString(strings.Repeat("`", n) + "a")
		staircase.WriteString(strings.Repeat(" ", n&^1) + "- a\n")
	}
	return map[string]string{
		"brackets":         fill("["),
		"bracket lines":    fill("[a] [b] [c] [d] [e] [f]\n"),
		"open links":       fill("[a]("),
		"open link lines":  fill(strings.Repeat("[a](", 250) + "\n\n"),
		"open titles":      fill("[a](b \"                   c\n"),
		"quotes":           fill(">"),
		"quote lines":      fill("> > > > > > > > > > > a\n"),
		"stars":            half("*") + "a" + half("*"),
		"mixed emphasis":   fill("*a_ "),
		"emphasis blocks":  fill(strings.Repeat("*a_ ", 250) + "\n\n"),
		"backticks":        "a" + backticks.String(),
		"nested lists":     fill("- ") + "a",
		"staircase":        staircase.String(),
		"list items":       fill("- - - - - - - - - - - a\n"),
		"short lines":      fill("a\n"),
		"blank list lines": "- - - - - - - - a" + strings.Repeat("\n", size/21) + "b",
		"angles":           fill("<a"),
		"entities":         fill("&a"),
		"names":            fill("@a "),
		"schemes":          fill("http://"),
		"empty addresses":  fill("http://."),
		"addresses":        fill("[a](http://a.test/" + strings.Repeat("b", 1500) + ")\n\n"),
		"wide table":       strings.Repeat("|a", size/8) + "\n" + strings.Repeat("|-", size/8) + "\n" + half("aaaaaaaaaaaaaaa\n"),
		"long table":       "|a|b|c|d|\n|-|-|-|-|\n" + fill("|`\\|`|`\\|`|`\\|`|`\\|`|\n"),
		"rows of rules":    fill("|-|-|-|-|-|-|-|-|-|-|-|\n"),
		"one cluster":      "e" + fill("\u0301"),
		"white space":      "a" + fill(" ") + "b",
		"tabs":             "a" + fill("\t") + "b",
		"fence of ticks":   "~~~\n" + fill("`"),
	}
}

var discordLimit = markup.Limit{Max: 2000, Unit: markup.UTF16}

func BenchmarkAnswer(b *testing.B) {
	for _, size := range []int{1 << 10, 28 << 10, 1 << 20} {
		text, _ := answer(size)
		document := markup.Parse(text)
		run := func(name string, work func()) {
			b.Run(fmt.Sprintf("%dKB/%s", size>>10, name), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				b.ReportAllocs()
				for b.Loop() {
					work()
				}
			})
		}
		run("parse", func() { markup.Parse(text) })
		run("github", func() { document.Render(markup.GitHub) })
		run("slack", func() { document.Split(markup.Slack, markup.Limit{Max: 4000, Unit: markup.UTF16}) })
		run("discord", func() { document.Split(markup.Discord, discordLimit) })
	}
}

// BenchmarkHostile runs two sizes, so that work that is not linear shows as a fall in MB/s.
func BenchmarkHostile(b *testing.B) {
	for _, size := range []int{128 << 10, 1 << 20} {
		for name, text := range hostile(size) {
			b.Run(fmt.Sprintf("%s/%dKB", name, size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					markup.Parse(text).Split(markup.GitHub, discordLimit)
				}
			})
		}
	}
}
