package markup_test

import (
	"strings"
	"testing"

	"github.com/hookline/hookline/delivery/markup"
)

type renderings map[markup.Dialect]string

// legible spells out the invisible characters.
var legible = strings.NewReplacer("\u2060", "⟨WJ⟩", "\u00ad", "⟨SHY⟩", "\u200b", "⟨ZWSP⟩", "\u00a0", "·").Replace

func (want renderings) check(t *testing.T, document *markup.Document) {
	t.Helper()
	for dialect, text := range want {
		if got := legible(document.Render(dialect)); got != text {
			t.Errorf("%v:\n got %q\nwant %q", dialect, got, text)
		}
	}
}

func TestRender(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, markdown string
		want           renderings
	}{
		{"styles", "**a** *b* ~~c~~ `d`", renderings{
			markup.Plain:    "a b c d",
			markup.Slack:    "*a* _b_ ~c~ `d`",
			markup.Telegram: "<b>a</b> <i>b</i> <s>c</s> <code>d</code>",
			markup.Discord:  "**a** _b_ ~~c~~ `d`",
			markup.Teams:    "**a** _b_ c d",
			markup.GitHub:   "**a** _b_ ~~c~~ `d`",
			markup.HTML:     "<p><strong>a</strong> <em>b</em> <del>c</del> <code>d</code></p>",
		}},
		{"styles inside words", "**重要**です `pod`s", renderings{
			markup.Slack:  "重要です `pod`⟨ZWSP⟩s",
			markup.GitHub: "**重要**です `pod`s",
		}},
		{"line breaks", "a\nb", renderings{
			markup.Slack: "a\nb", markup.Teams: "a\n\nb", markup.GitHub: "a\nb", markup.GitLab: "a  \nb", markup.HTML: "<p>a<br>\nb</p>",
		}},
		{"headings", "# A\n#### B", renderings{
			markup.Slack: "*A*\n\n*B*", markup.Discord: "# A\n\n**B**", markup.GitHub: "# A\n\n#### B", markup.HTML: "<h1>A</h1>\n<h4>B</h4>",
		}},
		{"lists", "3. a\n   - [x] b\n4. c", renderings{
			markup.Slack:  "3. a\n   • ☑ b\n4. c",
			markup.Teams:  "3.·a\n\n···•·☑ b\n\n4.·c",
			markup.GitHub: "3. a\n   - ☑ b\n4. c",
			markup.HTML:   "<ol start=\"3\"><li>\n<p>a</p>\n<ul><li>\n<p>☑ b</p>\n</li></ul>\n</li>\n<li>\n<p>c</p>\n</li></ol>",
		}},
		{"quotes", "> a\n>\n> > b", renderings{
			markup.Slack:    "> a\n\n> b",
			markup.Telegram: "<blockquote>a</blockquote>\n\n<blockquote>b</blockquote>",
			markup.GitHub:   "> a\n>\n> > b",
		}},
		{"code", "````go\nif a < b {\n\t```\n````", renderings{
			markup.Slack:    "```\nif a &lt; b {\n\t`⟨WJ⟩`⟨WJ⟩`⟨WJ⟩\n```",
			markup.Telegram: "<pre><code class=\"language-go\">if a &lt; b {\n\t```</code></pre>",
			markup.Teams:    "if a < b {\n\n····\\`\\`\\`",
			markup.GitHub:   "````go\nif a < b {\n\t```\n````",
		}},
		{"code that a service would draw or apply", "```mermaid\na\n```\n```suggestion\nb\n```", renderings{
			markup.GitHub: "```\na\n```\n\n```\nb\n```",
		}},
		{"table", "|Host|Free|\n|-|-:|\n|日本|`4\\|5`|\n|db|10 GB|", renderings{
			markup.Discord: "```\nHost |  Free\n-----+------\n日本 |   4|5\ndb   | 10 GB\n```",
			markup.GitHub:  "| Host | Free |\n| --- | --: |\n| 日本 | `4\\|5` |\n| db | 10 GB |",
		}},
		{"a rule under a table", "a\n|b|\n|-|\n---", renderings{markup.GitHub: "a\n\n| b |\n| --- |\n\n***"}},
		{"links", "[a](https://a.test/?x=1&y=2) https://a.test/__b__/c.", renderings{
			markup.Plain:   "a (https://a.test/?x=1&y=2) https://a.test/__b__/c.",
			markup.Slack:   "<https://a.test/?x=1&amp;y=2|a> <https://a.test/__b__/c>.",
			markup.Discord: "[a](<https://a.test/?x=1&y=2>) <https://a.test/__b__/c>.",
			markup.GitHub:  "[a](https://a.test/?x=1&y=2) <https://a.test/__b__/c>.",
		}},
		{"an image is a link", `\!![a](https://a.test/i.png)`, renderings{markup.GitHub: `\![a](https://a.test/i.png)`}},
		{"other schemes are text", "[a](javascript:x) [b](tg://user?id=1)", renderings{
			markup.Telegram: "a (javascript:x) b (<code>tg://user?id=1</code>)",
		}},
		{"an address cannot pose as another", "[https://bank.test](https://thief.test)", renderings{
			markup.Slack: "`https://bank.test` (<https://thief.test>)",
		}},
		{"HTML is text", "disk < 5% in List<String> <!-- x -->", renderings{
			markup.Plain:   "disk < 5% in List<String> <!-- x -->",
			markup.Slack:   "disk &lt; 5% in List&lt;String&gt; &lt;!-- x --&gt;",
			markup.Discord: `disk < 5% in List\<String> \<!-- x -->`,
			markup.GitHub:  "disk < 5% in List&lt;String> &lt;!-- x -->",
		}},
		{"what GFM would drop", "[error]: timeout\n\nVec<std::string> [a](https://a.test \"b\")\n\n|c|\n|-|\n|d|e|\n\n42.", renderings{
			markup.Plain: "[error]: timeout\n\nVec<std::string> a (https://a.test) (b)\n\nc\n---\nd|e\n\n42.",
		}},
		{"names and references", "(@bob), @org/team: see #12.", renderings{
			markup.Telegram: "(<code>@bob</code>), <code>@org/team</code>: see #12.",
			markup.GitLab:   "(`@bob`), `@org/team`: see `#12`.",
		}},
		{"broadcasts", "<!channel> @everyone <@&1>", renderings{
			markup.Slack:   "&lt;!channel&gt; @⟨WJ⟩everyone &lt;@⟨WJ⟩&amp;1&gt;",
			markup.Discord: `\<!channel> @⟨WJ⟩everyone \<@⟨WJ⟩&1>`,
		}},
		{"commands", "/close\r/merge&#10;/lock\n```\n/approve\n```", renderings{
			markup.GitLab: "\\/close  \n\\/merge  \n\\/lock\n\n ```\n /approve\n ```",
		}},
		{"templates", "{{{ a }}} {% b %}", renderings{markup.Plain: "{⟨WJ⟩{⟨WJ⟩{ a }}} {⟨WJ⟩% b %}"}},
		{"literal marks", `snake_case AT&T 2 * 3 \*a\*`, renderings{
			markup.Slack:  "snake_case AT&amp;T 2 * 3 ⟨SHY⟩*a*⟨SHY⟩",
			markup.GitHub: `snake_case AT&T 2 \* 3 \*a\*`,
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			test.want.check(t, markup.Parse(test.markdown))
		})
	}
}

func TestMarkupPastABoundIsShownAsWritten(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ within, past, shown string }{
		"nesting": {strings.Repeat("+ ", 8) + "a", strings.Repeat("+ ", 9) + "a", "+ a"},
		"marks":   {strings.Repeat("*a* ", 256), strings.Repeat("*a* ", 257), "*a*"},
		"lines":   {"*a*" + strings.Repeat("\n", 50_000), "*a*" + strings.Repeat("\n", 50_001), "*a*"},
		"bytes":   {"*a*" + strings.Repeat(" ", 2<<20-3), "*a*" + strings.Repeat(" ", 2<<20), "*a*"},
	} {
		for markdown, want := range map[string]bool{test.within: false, test.past: true} {
			if got := strings.Contains(markup.Parse(markdown).Render(markup.Plain), test.shown); got != want {
				t.Errorf("%s: %d bytes show %q: %t", name, len(markdown), test.shown, got)
			}
		}
	}
}

func TestTitle(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		markdown string
		limit    int
		want     string
	}{
		{"---\n# Disk **full** on [db](https://a.test)\nmore", 80, "Disk full on db"},
		{"a\tb&#13;Bcc: c", 80, "a b"},
		{"one two three", 13, "one two three"},
		{"one two three", 12, "one two…"},
		{"👩‍👩‍👧👩‍👩‍👧", 15, "👩‍👩‍👧…"},
		{"{{ a }}", 80, "{⟨WJ⟩{ a }}"},
		{"abc", 1, "…"},
		{"abc", 0, ""},
		{" \n", 80, ""},
	} {
		if got := legible(markup.Parse(test.markdown).Title(test.limit)); got != test.want {
			t.Errorf("Title(%d) of %q = %q, want %q", test.limit, test.markdown, got, test.want)
		}
	}
}
