package markup_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/hookline/hookline/delivery/markup"
)

// TestMain fixes the seed, unless -rapid.seed picks another.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// word stands for two numbered words, by which a test finds lost or reordered text.
const word = "WORD"

var numberedWord = regexp.MustCompile(`[wv][0-9]+q`)

var (
	inlinePieces = []string{
		word, word, word, " ", " ", " ", "\n", "*", "**", "_", "__", "~~", "~", "`", "``", "\\", "a", "1", ".", "!", "(", ")",
		"<", "&", ";", "$", "é", "日本語", "。", "👩‍👩‍👧", "🇩🇪", "e\u0301", "\u00a0", "\t", "@", "@bob", "@org/team", "@all", "@here", "@every", "one",
		"@everyone", "<!channel>", "<@U123>", "<@&123>", "<@123>", "<at>Bob</at>", "#12", "!7", "/close", "\n/close", "\r/merge", "\r",
		"{", "{{", "{%", "<!-- hidden -->", "<img src=x>", "List<String>", "disk < 5%", "&#13;", "&#10;", "&#64;", "&amp;", "&lt;",
		"www.", "a.test/", "tg://user?id=1", ":", "/", "\ufeff", "\u2028", "\x00", "\xff", "\ufdd00\ufdd1",
	}
	blockPieces = []string{
		"\n\n", "\n\n", "\n# ", "\n#### ", " #", "\n> ", "> ", "\n- ", "- ", "\n  - ", "\n1. ", "\n7. ", "\n   ", "\n    ", "\n- [x] ",
		"\n```\n", "\n```go\n", "\n````\n", "\n~~~\n", "```", "\n---\n", "\n===\n", "|", "\\|", "\n|a|b|\n|-|-:|\n|", "[", "]", "![", "[^1]: ",
		"](https://a.test/x_(y)?a=1&b=2)", "](javascript:x)", "](tg://user?id=1)", "](mailto:a@a.test)", "https://a.test/@everyone",
		"http://", "<https://a.test/>", "<a@a.test>", "https://a.test/" + strings.Repeat("long/", 40),
	}
	allPieces = slices.Concat(inlinePieces, blockPieces)
)

func soup(pieces []string) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		var text strings.Builder
		for i, n := range rapid.SliceOfN(rapid.Uint16(), rapid.IntRange(1, 100).Draw(t, "least"), 120).Draw(t, "pieces") {
			piece := pieces[int(n)*131%len(pieces)] // rapid favours small numbers
			text.WriteString(strings.ReplaceAll(piece, word, fmt.Sprintf("w%dq v%dq", i, i)))
		}
		return text.String()
	})
}

var limits = rapid.Custom(func(t *rapid.T) markup.Limit {
	return markup.Limit{Max: rapid.IntRange(64, 400).Draw(t, "max"), Unit: markup.Unit(rapid.IntRange(0, 3).Draw(t, "unit"))}
})

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func measure(t failer, text string, unit markup.Unit) int {
	switch unit {
	case markup.CodePoints:
		return len([]rune(text))
	case markup.UTF16:
		return len(utf16.Encode([]rune(text)))
	case markup.JSONBytes:
		encoded, err := json.Marshal(text)
		if err != nil {
			t.Fatalf("%v", err)
		}
		return len(encoded) - len(`""`)
	default:
		return len(text)
	}
}

// deliver splits a document, checks each part, and returns what arrived.
func (s service) deliver(t failer, document *markup.Document, limit markup.Limit) (all reading) {
	t.Helper()
	parts := document.Split(s.dialect, limit)
	if again := document.Split(s.dialect, limit); !slices.Equal(parts, again) {
		t.Fatalf("%v: split as %q, then as %q", s.dialect, parts, again)
	}
	for _, part := range parts {
		if size := measure(t, part, limit.Unit); limit.Max > 0 && size > limit.Max || strings.TrimSpace(part) == "" || !utf8.ValidString(part) {
			t.Fatalf("%v: a part of %d, for a limit of %v: %q", s.dialect, size, limit, part)
		}
		r, err := s.receive(part)
		if err != nil {
			t.Fatalf("%v: %v in %q", s.dialect, err, part)
		}
		all.shown += r.shown
		all.reachable += r.reachable
		all.links = append(all.links, r.links...)
	}
	return all
}

// ink is text without white space and invisible guards.
func ink(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("\u2060\u200b\u00ad\ufeff", r) {
			return -1
		}
		if unicode.IsControl(r) {
			return utf8.RuneError
		}
		return r
	}, text)
}

func checkOrder(t failer, s service, wanted []string, arrived string) {
	t.Helper()
	rest := arrived
	for _, text := range wanted {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			t.Fatalf("%v: %s is lost or out of order in %q", s.dialect, text, arrived)
		}
	}
}

func checkAnyMarkdown(services []service) func(*rapid.T) {
	return func(t *rapid.T) {
		source, limit := soup(allPieces).Draw(t, "source"), limits.Draw(t, "limit")
		document, words := markup.Parse(source), numberedWord.FindAllString(source, -1)
		for _, s := range services {
			checkOrder(t, s, words, s.deliver(t, document, markup.Limit{}).reachable)
			// A cut may fall inside a word, and put a quote's mark there.
			checkOrder(t, s, strings.Split(strings.Join(words, ""), ""), s.deliver(t, document, limit).reachable)
		}
	}
}

func TestAnyMarkdownArrivesWholeAndInert(t *testing.T) {
	t.Parallel()
	rapid.Check(t, checkAnyMarkdown(services))
}

// checkSameText shows that no mark or escape is left over, and no character is taken for one.
func checkSameText(services []service) func(*rapid.T) {
	return func(t *rapid.T) {
		// The leading word keeps each line from starting a block, whose marks differ by dialect.
		source := "x" + strings.NewReplacer("\n", "\nx", "\r", "\rx", "\u2028", "\u2028x").Replace(soup(inlinePieces).Draw(t, "source"))
		document, limit := markup.Parse(source), limits.Draw(t, "limit")
		want := ink(document.Render(markup.Plain))
		for _, s := range services {
			if got := ink(s.deliver(t, document, limit).shown); got != want {
				t.Fatalf("%v shows\n%q, want\n%q", s.dialect, got, want)
			}
		}
	}
}

func TestEveryDialectShowsTheSameText(t *testing.T) {
	t.Parallel()
	rapid.Check(t, checkSameText(services))
}

func checkLiteralValue(services []service) func(*rapid.T) {
	// Some dialects show an address percent-escaped.
	pieces := slices.DeleteFunc(slices.Clone(allPieces), func(piece string) bool { return strings.Contains(piece, "http") })
	return func(t *rapid.T) {
		value, limit := soup(pieces).Draw(t, "value"), limits.Draw(t, "limit")
		place := rapid.SampledFrom([]string{"%s", "**%s**", "_%s_", "`%s`", "# %s", "```\n%s\n```"}).Draw(t, "place")
		var c markup.Composer
		document := c.Parse(fmt.Sprintf(place, c.Text(value)))
		for _, s := range services {
			if got := ink(s.deliver(t, document, limit).shown); got != ink(value) {
				t.Fatalf("%v shows\n%q, want\n%q", s.dialect, got, ink(value))
			}
		}
	}
}

func TestAValueIsShownExactly(t *testing.T) {
	t.Parallel()
	rapid.Check(t, checkLiteralValue(services))
}

// places are templates that mention nobody, and try to help their two values do so.
var places = []string{
	"%s%s", "@%s %s", "<@%s> <!%s>", "<@&%s%s>", "%s@team%s", "@team-%s @org/%s", "/%s\n%s", "!%s[%s](https://a.test)", "{%s{%s",
	"- %s\n- > %s", "# %s\n`%s`", "|%s|\n|-|\n|`%s`|", "[%s](%s)", "[%s](https://a.test/%s)", "%s https://a.test/%s", "**%s**_%s_",
	"[%s](tg://user?id=%s)", "<%s-- %s -->",
}

func checkComposed(services []service) func(*rapid.T) {
	return func(t *rapid.T) {
		var c markup.Composer
		value := func() string {
			put := rapid.SampledFrom([]func(string) string{c.Text, c.Markdown}).Draw(t, "kind")
			return put(rapid.OneOf(soup(allPieces), rapid.SampledFrom([]string{"", "here", "123", "U123", "everyone", "close"})).Draw(t, "value"))
		}
		document := c.Parse(fmt.Sprintf(rapid.SampledFrom(places).Draw(t, "place"), value(), value()))
		limit := limits.Draw(t, "limit")
		for _, s := range services {
			s.deliver(t, document, limit)
		}
		if m := document.Mentions(); m.Everyone || len(m.Users)+len(m.Roles) > 0 {
			t.Fatalf("mentions %+v", m)
		}
	}
}

func TestNoValueActsFromAnyPlace(t *testing.T) {
	t.Parallel()
	rapid.Check(t, checkComposed(services))
}
