//go:build shared

package ingress

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const payloads = "../../shared/payloads"

// eventOf says what a file holds, from its name.
func eventOf(kind, name string) string {
	head, _, _ := strings.Cut(name, ".")
	switch kind {
	case "github", "sentry", "alertmanager", "grafana":
		return head
	case "stripe", "pagerduty":
		return name
	case "gitea":
		return strings.ReplaceAll(name, "-", "_")
	case "gitlab":
		if strings.HasPrefix(name, "note_") {
			return "note"
		}
		return strings.Replace(name, "job", "build", 1)
	case "bitbucket":
		return strings.NewReplacer("pull-request-", "pullrequest:", "repo-", "repo:", "-", "_").Replace(name)
	}
	for _, verb := range []string{"created", "deleted", "updated"} {
		if strings.Contains(name, "issue-"+verb) {
			return "jira:issue_" + verb
		}
	}
	return "comment_created"
}

func TestEveryRealPayloadIsAccepted(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(payloads + "/*/*.json")
	if err != nil || len(files) < 91 {
		t.Fatalf("found %d files: %v", len(files), err)
	}
	// Only these name the event in a header. For the others the handler must find it in the body.
	headerOf := map[string]string{"github": "X-GitHub-Event", "gitea": "X-Gitea-Event", "bitbucket": "X-Event-Key", "sentry": "Sentry-Hook-Resource"}
	ports := make(map[string]*port)
	for _, file := range files {
		kind := filepath.Base(filepath.Dir(file))
		want := eventOf(kind, strings.TrimSuffix(filepath.Base(file), ".json"))
		if ports[kind] == nil {
			ports[kind] = open(t, of(kind))
		}
		p := ports[kind]
		body, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		// Stripe's samples all have one id.
		body = bytes.Replace(body, []byte("evt_000000000000000000000000"), []byte("evt_"+rand.Text()), 1)
		header := p.signed(string(body))
		if name := headerOf[kind]; name != "" {
			header.Set(name, want)
		}

		if got := p.post(header, string(body)); got.code != 202 || got.Event != want {
			t.Errorf("%s: got %d %s, want the event %s", file, got.code, got.text, want)
			continue
		}
		if job := p.stored(); job.GetEventType() != want || !bytes.Equal(job.GetEvent().GetPayload(), body) {
			t.Errorf("%s: stored as %s, in %d bytes of %d", file, job.GetEventType(), len(job.GetEvent().GetPayload()), len(body))
		}
		p.expect(p.post(header, string(body)), 200, "duplicate")
	}
}
