//go:build shared

package router_test

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/hookline/hookline/router"
	"github.com/hookline/hookline/router/internal/jsontest"
	"github.com/hookline/hookline/router/payload"
)

const realPayloads = "../../shared/payloads"

func TestRealPayloadsArriveWhole(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(realPayloads + "/*/*.json")
	if err != nil || len(files) == 0 {
		t.Fatalf("no payloads: %v", err)
	}
	route := mustRoute(t, router.Config{Prompt: "{__raw__}", Keep: []string{"*"}, Redact: []string{"*.*.no_such_key"}})
	for _, file := range files {
		body, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		parsed, err := payload.Parse("application/json", body)
		if err != nil || &parsed[0] != &body[0] {
			t.Errorf("%s was refused or copied: %v", file, err)
		}
		form, err := payload.Parse("application/x-www-form-urlencoded", []byte("payload="+url.QueryEscape(string(body))))
		if err != nil || !bytes.Equal(form, body) {
			t.Errorf("%s changed as a form: %v", file, err)
		}
		prompt := route.Prompt(router.Event{Payload: route.Minimise(body)}).Text
		if !json.Valid([]byte(prompt)) || jsontest.Canonical([]byte(prompt)) != jsontest.Canonical(body) {
			t.Errorf("%s was cut or changed in the prompt", file)
		}
	}
}

func BenchmarkRealPullRequest(b *testing.B) {
	body, err := os.ReadFile(realPayloads + "/github/pull_request.opened.json")
	if err != nil {
		b.Fatal(err)
	}
	benchmarkStages(b, body)
}
