//go:build programs

package markup_test

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hookline/hookline/delivery/markup"
)

// TestGitHubsOwnParserAgrees needs cmark-gfm.
func TestGitHubsOwnParserAgrees(t *testing.T) {
	t.Parallel()
	toHTML := func(message string) (string, error) {
		command := exec.CommandContext(t.Context(), "cmark-gfm",
			"-e", "table", "-e", "strikethrough", "-e", "autolink", "-e", "tasklist", "-e", "footnotes")
		command.Stdin = strings.NewReader(message)
		page, err := command.Output()
		return string(page), err
	}
	github := []service{{markup.GitHub, readMarkdown(toHTML, pageTags), forgeCommand, forgeAction}}
	for name, check := range map[string]func([]service) func(*rapid.T){
		"any Markdown": checkAnyMarkdown, "same text": checkSameText, "literal value": checkLiteralValue, "composed": checkComposed,
	} {
		t.Run(name, rapid.MakeCheck(check(github)))
	}
}
