// Package modeltest is a fake OpenAI-compatible server for tests. Like the real one, it refuses a
// wrong key, an unknown model and a malformed request.
package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hookline/hookline/agentworker/model"
	"github.com/hookline/hookline/internal/secret"
)

// The only key and model that the server accepts.
const (
	Key   = "sk-modeltest-4f9a1c77e0b2"
	Model = "test-model"
)

// Call is one accepted request for a completion.
type Call struct {
	System string
	// Prompt is the last user message.
	Prompt string
	Header http.Header
}

// Server serves /v1/chat/completions and /v1/models on loopback.
type Server struct {
	// URL is the base_url.
	URL string

	closing chan struct{}

	mu     sync.Mutex
	answer func(Call) Answer
	calls  []Call
	called chan struct{} // closed and replaced at each call
}

// Start runs a server until the test ends. It answers with [Echo] until told otherwise.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{answer: Echo, closing: make(chan struct{}), called: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", guarded(s.complete))
	mux.HandleFunc("GET /v1/models", guarded(listModels))
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		close(s.closing)
		server.Close()
	})
	s.URL = server.URL + "/v1"
	return s
}

// Config points a model at the server.
func (s *Server) Config() model.Config {
	return model.Config{BaseURL: secret.New(s.URL), APIKey: secret.New(Key), Model: Model}
}

// AnswerWith makes answer decide each later call. It is called concurrently.
func (s *Server) AnswerWith(answer func(Call) Answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer = answer
}

// Script gives the later calls these answers in order, and then the last one for good.
func (s *Server) Script(first Answer, rest ...Answer) {
	script := append([]Answer{first}, rest...)
	var mu sync.Mutex
	s.AnswerWith(func(Call) Answer {
		mu.Lock()
		defer mu.Unlock()
		next := script[0]
		if len(script) > 1 {
			script = script[1:]
		}
		return next
	})
}

// Calls returns the calls so far, answered or not, oldest first.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// WaitForCalls returns the calls once at least n have arrived, or fails the test after a minute.
func (s *Server) WaitForCalls(t testing.TB, n int) []Call {
	t.Helper()
	deadline := time.After(time.Minute)
	for {
		s.mu.Lock()
		count, called := len(s.calls), s.called
		s.mu.Unlock()
		if count >= n {
			return s.Calls()
		}
		select {
		case <-called:
		case <-deadline:
			t.Fatalf("the model got %d calls, want %d", count, n)
		}
	}
}

func (s *Server) record(call Call) func(Call) Answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, call)
	close(s.called)
	s.called = make(chan struct{})
	return s.answer
}

// guarded quotes a wrong key back, as careless servers do.
func guarded(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if given := r.Header.Get("Authorization"); given != "Bearer "+Key {
			Failure(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: "+given).write(w, Call{})
			return
		}
		next(w, r)
	}
}

func listModels(w http.ResponseWriter, _ *http.Request) {
	Answer{Body: `{"object":"list","data":[{"id":"` + Model + `","object":"model"}]}`}.write(w, Call{})
}

func (s *Server) complete(w http.ResponseWriter, r *http.Request) {
	name, call, err := readCall(r)
	if err != nil {
		Failure(http.StatusBadRequest, "invalid_request_error", err.Error()).write(w, call)
		return
	}
	if name != Model {
		Failure(http.StatusNotFound, "model_not_found", fmt.Sprintf("The model %q does not exist", name)).write(w, call)
		return
	}
	answer := s.record(call)(call)
	if !answer.await(r.Context().Done(), s.closing) {
		panic(http.ErrAbortHandler)
	}
	answer.write(w, call)
}

func readCall(r *http.Request) (modelName string, call Call, err error) {
	var request struct {
		Model    string `json:"model"`
		Messages []struct {
			Role    string  `json:"role"`
			Content *string `json:"content"`
		} `json:"messages"`
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&request)
	// Only at the end of the body does the server notice a caller that hangs up.
	_, drainErr := io.Copy(io.Discard, r.Body)
	if err := cmp.Or(err, drainErr); err != nil {
		return "", call, err
	}
	if r.Header.Get("Content-Type") != "application/json" || request.Model == "" || len(request.Messages) == 0 {
		return "", call, errors.New("send application/json with a model and messages")
	}
	call.Header = r.Header
	for i, message := range request.Messages {
		switch {
		case message.Content == nil:
			return "", call, fmt.Errorf("messages[%d] has no content", i)
		case message.Role == "system" && i == 0:
			call.System = *message.Content
		case message.Role == "user":
			call.Prompt = *message.Content
		case message.Role != "assistant":
			return "", call, fmt.Errorf("messages[%d] cannot have the role %q", i, message.Role)
		}
	}
	return request.Model, call, nil
}
