package ingress

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hookline/hookline/internal/setting"
	"github.com/hookline/hookline/router"
)

// pullRequest has the size of GitHub's pull_request event, with the filtered fields spread through it.
func pullRequest() []byte {
	var links strings.Builder
	for i := range 130 {
		fmt.Fprintf(&links, `"link_%d_url": "https://api.example.invalid/repos/acme/site/%d", `, i, i)
	}
	return fmt.Appendf(nil, `{"action":"opened","pull_request":{%[1]s"draft":false,"head":{%[1]s"ref":"fix"},"base":{"ref":"main"}},`+
		`"repository":{%[1]s"name":"site"},"sender":{"type":"User"}}`, &links)
}

func filtered(lastMatches bool) spec {
	s := spec{RouteConfig: RouteConfig{Signature: "github", RateLimit: RateOff}}
	for _, f := range [][2]string{
		{"action", `"opened"`}, {"pull_request.draft", "false"}, {"pull_request.base.ref", `"main"`}, {"repository.name", `"site"`},
		{"sender.type", map[bool]string{true: `"User"`, false: `"Bot"`}[lastMatches]},
	} {
		s.meaning.Filters = append(s.meaning.Filters, router.FilterConfig{Field: f[0], Equals: setting.JSON(f[1])})
	}
	return s
}

// BenchmarkAccept posts over 64 connections, to a broker that fsyncs.
func BenchmarkAccept(b *testing.B) {
	const connections = 64
	p, body := open(b, filtered(true)), pullRequest()
	p.server.Client().Transport = &http.Transport{MaxIdleConnsPerHost: connections}
	signed := p.signed(string(body))
	var ids atomic.Int64
	b.SetBytes(int64(len(body)))
	b.SetParallelism(max(1, connections/runtime.GOMAXPROCS(0)))
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for header := signed.Clone(); pb.Next(); {
			header.Set("X-GitHub-Delivery", strconv.FormatInt(ids.Add(1), 10))
			p.expect(p.request(http.MethodPost, "/webhooks/r", header, bytes.NewReader(body)), 202, "accepted")
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
}

// BenchmarkFilteredOut is the handler's own work: read, verify, parse, filter and answer.
func BenchmarkFilteredOut(b *testing.B) {
	p, body := open(b, filtered(false)), pullRequest()
	reader := bytes.NewReader(body)
	request := httptest.NewRequestWithContext(b.Context(), http.MethodPost, "/webhooks/r", reader)
	request.Header = p.signed(string(body), "X-GitHub-Event", "pull_request")
	response := httptest.NewRecorder()
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		reader.Reset(body)
		response.Body.Reset()
		p.ServeHTTP(response, request)
	}
	if !strings.Contains(response.Body.String(), `"filter"`) {
		b.Errorf("got %s", response.Body)
	}
}
