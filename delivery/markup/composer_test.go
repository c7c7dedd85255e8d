package markup_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hookline/hookline/delivery/markup"
)

// compose puts value in place of {text} and {markdown}.
func compose(template, value string) *markup.Document {
	var c markup.Composer
	return c.Parse(strings.NewReplacer("{text}", c.Text(value), "{markdown}", c.Markdown(value)).Replace(template))
}

func TestComposer(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, template, value string
		want                  renderings
	}{
		{"Slack mentions", "<!here> <!subteam^S1|@ops> <@U123> {text}", "<!here>", renderings{
			markup.Slack: "<!here> <!subteam^S1|@ops> <@U123> &lt;!here&gt;",
		}},
		{"Discord mentions", "<@&1> @here {markdown}", "@here", renderings{markup.Discord: "<@&1> @here @⟨WJ⟩here"}},
		{"named mentions", "@on_call, {text}", "@on_call", renderings{
			markup.GitHub: "@on_call, `@on_call`", markup.Telegram: "@on_call, <code>@on_call</code>",
		}},
		{"a Telegram user", "[Bob](tg://user?id=1) [Eve](tg://user?id={text})", "2", renderings{
			markup.Telegram: `<a href="tg://user?id=1">Bob</a> Eve (<code>tg://user?id=2</code>)`,
			markup.Slack:    "Bob Eve (`tg://user?id=2`)",
		}},
		{"an escaped mention", "\\@team `@team`", "", renderings{markup.GitHub: "`@team` `@team`"}},
		{"a value completes no mention", "@{text} @org/{text} @team-{markdown}", "all", renderings{
			markup.GitLab: "`@all` `@org/all` `@team-all`",
		}},
		{"a value lengthens no mention", "@team*{text}*", "mates", renderings{markup.GitHub: "@team⟨WJ⟩mates"}},
		{"a value forges no stand-in", "{text}", "\ufdd01\ufdd1", renderings{markup.Plain: "\ufdd01\ufdd1"}},
		{"text is literal", "**{text}**", "a** `b`\n  # c", renderings{markup.GitHub: "**a\\*\\* \\`b\\`**\n··**\\# c**"}},
		{"an empty value", "**{text}**{markdown}", "", renderings{markup.Slack: ""}},
		{"inline Markdown", "Cause: {markdown}!", "*disk*", renderings{markup.Slack: "Cause: _disk_!"}},
		{"blocks", "> Cause: {markdown} <!here>", "disk\n- a\n```\nopen", renderings{
			markup.Slack:  "> Cause: disk\n\n> • a\n\n```\nopen\n```\n\n> <!here>",
			markup.GitHub: "> Cause: disk\n>\n> - a\n>\n> ```\n> open\n> ```\n>\n> &lt;!here>",
		}},
		{"blocks on one line", "# {markdown}\n|{markdown}|\n|-|", "a\n\n- b|c", renderings{
			markup.GitHub: "# a b\\|c\n\n| a b\\|c |\n| --- |",
		}},
		{"in code", "```\n{markdown}\n```", "```\n*a*", renderings{markup.GitHub: "````\n```\n*a*\n````"}},
		{"in an address", "[a](https://a.test/{text}) https://a.test/?q={markdown}", "b/c d&e)", renderings{
			markup.GitHub: "[a](https://a.test/b%2Fc%20d%26e%29) <https://a.test/?q=b%2Fc%20d%26e%29>",
		}},
		{"as an address", "[a]({text}/issues)", "https://a.test/b c)", renderings{markup.GitHub: "[a](https://a.test/b%20c%29/issues)"}},
		{"as an address of another scheme", "[a]({text})", "javascript:x", renderings{markup.HTML: "<p>a (javascript:x)</p>"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			test.want.check(t, compose(test.template, test.value))
		})
	}
}

func TestMentionsAreTheOperatorsOnly(t *testing.T) {
	t.Parallel()
	for template, want := range map[string]markup.Mentions{
		"{text} {markdown} `<@1>` <#2> @team <!here>": {Users: []string{}, Roles: []string{}},
		"<@2> <@!1> <@2> <@&3> @everyone {text}":      {Users: []string{"1", "2"}, Roles: []string{"3"}, Everyone: true},
	} {
		if got := compose(template, "<@8> <@&9> @everyone").Mentions(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", template, got, want)
		}
	}
}

func TestAMentionIsNeverCut(t *testing.T) {
	t.Parallel()
	for padding := range 40 {
		parts := compose("{text}<!channel>{text}", strings.Repeat("a", padding)).Split(markup.Slack, markup.Limit{Max: 20})
		if !slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(part, "<!channel>") }) {
			t.Errorf("the mention is in none of %q", parts)
		}
	}
}
