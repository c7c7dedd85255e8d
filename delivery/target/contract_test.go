package target

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/hookline/hookline/internal/fault"
	"github.com/hookline/hookline/internal/fault/faulttest"
	"github.com/hookline/hookline/internal/outbound"
	"github.com/hookline/hookline/internal/secret"
)

// marker is in every credential that a contract gives its target.
const marker = "MARKER"

// contract is what the shared test needs to know of a kind. Every row of kinds has one.
type contract struct {
	// options points the target at a service on baseURL.
	options func(baseURL string) options
	// accept is the service taking a message. It is nil for a kind that calls no service.
	accept http.HandlerFunc
}

var contracts = map[string]contract{
	"log": {options: func(string) options { return new(logOptions) }},
	"http": {
		options: func(baseURL string) options {
			return &HTTPOptions{
				URL:     secret.New(baseURL + "/hooks/MARKER-path?token=MARKER-query"),
				Secret:  secret.New("MARKER-signing-secret"),
				Headers: map[string]secret.Value{"Authorization": secret.New("Bearer MARKER-header")},
			}
		},
		accept: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) },
	},
}

var sample = Message{ID: "msg_1", Route: "triage", Event: "ticket", DeliveryID: "d-1", Text: "restart db1"}

func open(t *testing.T, cfg Config) *Target {
	t.Helper()
	client := outbound.New()
	t.Cleanup(client.Close)
	opened, err := New("under-test", cfg, client)
	if err != nil {
		t.Fatal(err)
	}
	return opened
}

// trial is one target against one behaviour of its service.
type trial struct {
	*Target
	received chan string
	log      bytes.Buffer
}

func start(t *testing.T, kind string, service http.HandlerFunc) *trial {
	t.Helper()
	tr := &trial{received: make(chan string, 16)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		tr.received <- string(body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		service(w, r)
	}))
	t.Cleanup(server.Close)
	tr.Target = open(t, Config{Type: kind, options: contracts[kind].options(server.URL)})
	return tr
}

// send fails the test if a secret shows in the reply, the error or the log.
func (tr *trial) send(ctx context.Context, t *testing.T) (string, error) {
	t.Helper()
	reply, err := tr.Send(zerolog.New(&tr.log).WithContext(ctx), sample)
	if shown := fmt.Sprintf("%s %+v %s", reply, err, &tr.log); strings.Contains(shown, marker) {
		t.Errorf("a secret leaked: %s", shown)
	}
	return reply, err
}

// delivered is all that reached the service or the log.
func (tr *trial) delivered() string {
	all := []string{tr.log.String()}
	for len(tr.received) > 0 {
		all = append(all, <-tr.received)
	}
	return strings.Join(all, "")
}

func TestContract(t *testing.T) {
	t.Parallel()
	for kind := range kinds {
		row, ok := contracts[kind]
		if !ok {
			t.Fatalf("the kind %q has no contract", kind)
		}
		clauses := []func(*testing.T, string){deliversOnce, sendsNothingUnasked}
		if row.accept != nil {
			clauses = append(clauses, stopsWhenCancelled, judgesRefusals, holdsWhenDropped)
		}
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			for _, clause := range clauses {
				clause(t, kind)
			}
		})
	}
}

func deliversOnce(t *testing.T, kind string) {
	tr := start(t, kind, contracts[kind].accept)
	reply, err := tr.send(t.Context(), t)
	if got := tr.delivered(); err != nil || reply == "" || strings.Count(got, sample.Text) != 1 {
		t.Errorf("got %q, %v, and delivered %q", reply, err, got)
	}
}

func sendsNothingUnasked(t *testing.T, kind string) {
	tr := start(t, kind, contracts[kind].accept)
	if err := tr.Probe(t.Context()); err != nil {
		t.Error(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := tr.send(ctx, t); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v from a cancelled send", err)
	}
	if got := tr.delivered(); got != "" {
		t.Errorf("a probe and a cancelled send delivered %q", got)
	}
}

func stopsWhenCancelled(t *testing.T, kind string) {
	ctx, cancel := context.WithCancel(t.Context())
	tr := start(t, kind, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := tr.send(ctx, t); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func judgesRefusals(t *testing.T, kind string) {
	for status, want := range map[int]fault.Error{
		307: {Verdict: fault.Hold, Cause: fault.Unavailable},
		400: {Verdict: fault.Permanent, Cause: fault.Rejected},
		401: {Verdict: fault.Hold, Cause: fault.Credentials},
		404: {Verdict: fault.Hold, Cause: fault.Unavailable},
		413: {Verdict: fault.Permanent, Cause: fault.TooLarge},
		429: {Verdict: fault.Wait, Cause: fault.Throttled, After: 3 * time.Second},
		503: {Verdict: fault.Hold, Cause: fault.Unavailable, After: 3 * time.Second},
	} {
		tr := start(t, kind, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", r.RequestURI)
			if want.After > 0 {
				w.Header().Set("Retry-After", "3")
			}
			http.Error(w, fmt.Sprintln("refused", r.URL, r.Header), status)
		})
		_, err := tr.send(t.Context(), t)
		if got := faulttest.Want(t, err, want.Verdict, want.Cause); got != want.After || len(tr.received) != 1 {
			t.Errorf("%d: got a pause of %s after %d requests", status, got, len(tr.received))
		}
	}
}

func holdsWhenDropped(t *testing.T, kind string) {
	tr := start(t, kind, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	_, err := tr.send(t.Context(), t)
	faulttest.Want(t, err, fault.Hold, fault.Unavailable)
}
