package admin_test

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/hookline/hookline/dlq"
	"github.com/hookline/hookline/internal/admin"
	"github.com/hookline/hookline/internal/bus"
	"github.com/hookline/hookline/internal/bus/bustest"
	"github.com/hookline/hookline/internal/secret"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const token = "the-operators-token"

func port(token string, store dlq.Store) http.Handler {
	yes := func() bool { return true }
	return admin.Handler(yes, prometheus.NewRegistry(), &admin.API{Token: secret.New(token), Letters: dlq.New(store), Loaded: yes, Log: zerolog.Nop()})
}

func ask(t *testing.T, handler http.Handler, authorization, endpoint, body string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(endpoint, " ")
	request, said := httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	handler.ServeHTTP(said, request)
	return said
}

func TestOnlyProbesAndMetricsNeedNoToken(t *testing.T) {
	t.Parallel()
	for _, endpoint := range []string{"GET /healthz", "GET /readyz", "GET /metrics"} {
		if said := ask(t, port(token, nil), "", endpoint, ""); said.Code != http.StatusOK {
			t.Errorf("%s got %d", endpoint, said.Code)
		}
	}
	for _, endpoint := range []string{
		"GET /v1/dlq", "GET /v1/dlq/a", "POST /v1/dlq/redrive", "GET /v1/routes", "PUT /v1/routes/a", "DELETE /v1/routes/a",
		"POST /v1/routes/a/test", "GET /debug/pprof/heap", "GET /debug/pprof/profile", "GET /",
	} {
		for _, c := range []struct{ token, authorization string }{
			{token, ""}, {token, token}, {token, "Basic " + token}, {token, "Bearer " + token + "x"}, {"", ""}, {"", "Bearer "},
		} {
			if said := ask(t, port(c.token, nil), c.authorization, endpoint, "{}"); said.Code != http.StatusUnauthorized {
				t.Errorf("%s with %+v got %d", endpoint, c, said.Code)
			}
		}
	}
}

func TestABadRequestIsToldItsFault(t *testing.T) {
	t.Parallel()
	handler := port(token, bustest.New(t))
	for _, c := range []struct {
		endpoint, body string
		code           int
		says           string
	}{
		{"GET /v1/dlq?since=yesterday", "", 400, "is not a time such as"},
		{"GET /v1/dlq?cause=*", "", 400, "is not a cause"},
		{"GET /v1/dlq/*", "", 404, "no such dead letter"},
		{"POST /v1/dlq/redrive", "", 400, "the request's body"},
		{"POST /v1/dlq/redrive", `{"route":"alerts"}`, 400, "unknown field"},
		{"POST /v1/dlq/redrive", `{"ids":[]}`, 400, "ids is empty"},
		{"PUT /v1/routes/a", `{"tools":["shell"]}`, 400, "unknown field"},
		{"POST /v1/routes/a/test", `{"payload":"` + strings.Repeat("x", 1<<20) + `"}`, 413, "--local"},
		{"GET /v2/dlq", "", 404, "the admin API has no GET /v2/dlq"},
	} {
		said := ask(t, handler, "bearer "+token, c.endpoint, c.body)
		if body := said.Body.String(); said.Code != c.code || !strings.HasPrefix(body, `{"error":`) || !strings.Contains(body, c.says) {
			t.Errorf("%s %.40s got %d %s, want %d and %q", c.endpoint, c.body, said.Code, body, c.code, c.says)
		}
	}
}

// dyingStore loses its broker after some letters.
type dyingStore struct {
	dlq.Store
	after int
}

func (s dyingStore) Letters(context.Context, bus.LetterQuery) iter.Seq2[bus.Letter, error] {
	return func(yield func(bus.Letter, error) bool) {
		for range s.after {
			if !yield(bus.Letter{DeadLetter: &pb.DeadLetter{}}, nil) {
				return
			}
		}
		yield(bus.Letter{}, errors.New("timeout"))
	}
}

func TestAFailedListNeverPassesForAWholeOne(t *testing.T) {
	t.Parallel()
	for want, handler := range map[string]http.Handler{
		"the broker did not answer: timeout": port(token, dyingStore{}),
		"the list broke off":                 port(token, dyingStore{after: 100}),
		"is HOOKLINE_ADMIN_URL hookline's":   http.NotFoundHandler(),
	} {
		server := httptest.NewServer(handler)
		var last error
		for _, last = range (&admin.Client{URL: server.URL, Token: secret.New(token), HTTP: server.Client()}).Letters(t.Context(), dlq.Filter{}) {
			continue
		}
		if server.Close(); last == nil || !strings.Contains(last.Error(), want) {
			t.Errorf("the list ended with %v, want %q", last, want)
		}
	}
}
