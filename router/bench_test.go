package router_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/hookline/hookline/internal/setting"
	"github.com/hookline/hookline/router"
	"github.com/hookline/hookline/router/payload"
)

// pullRequest has the size and shape of GitHub's pull_request event: 28 KB, mostly of URLs.
func pullRequest(b *testing.B) []byte {
	b.Helper()
	links := func(count int) string {
		var members strings.Builder
		for i := range count {
			fmt.Fprintf(&members, `"link_%d_url":"https://api.example.com/repos/octo/hello{/id}",`, i)
		}
		return members.String()
	}
	user := `{` + links(16) + `"login":"octo","id":21031067,"type":"User"}`
	repo := `{` + links(72) + `"owner":` + user + `,"full_name":"Codertocat/Hello-World"}`
	branch := `{"ref":"master","user":` + user + `,"repo":` + repo + `}`
	var body bytes.Buffer
	if err := json.Indent(&body, []byte(`{"action":"opened","number":2,"pull_request":{`+links(24)+
		`"title":"Update the README","user":`+user+`,"head":`+branch+`,"base":`+branch+
		`,"draft":false,"changed_files":1},"repository":`+repo+`,"sender":`+user+`}`), "", "  "); err != nil {
		b.Fatal(err)
	}
	return body.Bytes()
}

func BenchmarkPullRequest(b *testing.B) { benchmarkStages(b, pullRequest(b)) }

func benchmarkStages(b *testing.B, body []byte) {
	b.Helper()
	route := mustRoute(b, router.Config{
		Events: []string{"pull_request.opened"},
		Filters: []router.FilterConfig{
			{Field: "pull_request.draft", Equals: setting.JSON(`false`)},
			{Field: "pull_request.base.ref", In: list(`"main"`, `"master"`)},
			{Field: "pull_request.changed_files", LT: setting.JSON(`100`)},
			{Field: "repository.full_name", Regex: new(`^Codertocat/`)},
			{Field: "sender.type", NotEquals: setting.JSON(`"Bot"`)},
		},
		DedupeKey: "{repository.full_name}#{number}",
		Schema:    setting.JSON(`{"type":"object","required":["number"]}`),
		Keep:      []string{"number", "pull_request", "repository.full_name"},
		Redact:    []string{"pull_request.*.user.id"},
		Prompt:    "Review #{number}, {pull_request.title}, in {repository.full_name}.",
	})
	plain := mustRoute(b, router.Config{})
	e := router.Event{Type: "pull_request", Payload: body}
	parse := func() bool { _, err := payload.Parse("application/json", body); return err == nil }
	selected := func() bool { return route.Select(e) == router.Selected }

	for _, stage := range []struct {
		name string
		run  func() bool
	}{
		{"Parse", parse},
		{"Select", selected},
		{"ParseAndSelect", func() bool { return parse() && selected() }},
		{"Validate", func() bool { return route.Validate(body) == nil }},
		{"DedupeKey", func() bool { _, ok := route.DedupeKey(e); return ok }},
		{"Minimise", func() bool { return len(route.Minimise(body)) < len(body) }},
		{"Prompt", func() bool { return route.Prompt(e).Unresolved == nil }},
		{"DefaultPrompt", func() bool { return plain.Prompt(e).Unresolved == nil }},
	} {
		b.Run(stage.name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				if !stage.run() {
					b.Fatal("the stage refused the event")
				}
			}
		})
	}
}
