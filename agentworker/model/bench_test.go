package model_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/hookline/hookline/agentworker/model"
	"github.com/hookline/hookline/internal/secret"
)

// BenchmarkAsk sends a 1 KB prompt over loopback. The figures include the server's share.
func BenchmarkAsk(b *testing.B) {
	const completion = `{"id":"chatcmpl-1","object":"chat.completion","created":1,"model":"m","choices":[{"index":0,` +
		`"message":{"role":"assistant","content":"The disk is full.","refusal":null},"finish_reason":"stop"}],` +
		`"usage":{"prompt_tokens":300,"completion_tokens":5,"total_tokens":305}}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, completion)
	}))
	b.Cleanup(server.Close)
	m := open(b, model.Config{BaseURL: secret.New(server.URL), APIKey: secret.New("sk-bench"), Model: "m"})
	request := model.Request{Prompt: strings.Repeat(`{"alert":"DiskFull","node":"db-1"}`+"\n", 30)}
	ctx, cancel := context.WithTimeout(b.Context(), time.Hour)
	defer cancel()

	b.ReportAllocs()
	for b.Loop() {
		if _, err := m.Ask(ctx, request); err != nil {
			b.Fatal(err)
		}
	}
}
