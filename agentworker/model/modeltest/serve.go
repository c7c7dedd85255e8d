package modeltest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

var apis = []api{
	{name: "openai-chat", path: "/v1/chat/completions", admit: admitOpenAI, failure: Failure, read: readChat, write: writeChat, stream: streamChat},
	{name: "openai-responses", path: "/v1/responses", admit: admitOpenAI, failure: Failure, read: readResponses, write: writeResponses, stream: streamResponses},
	{name: "anthropic", path: "/v1/messages", admit: admitAnthropic, failure: anthropicFailure, read: readAnthropic, write: writeAnthropic, stream: streamAnthropic},
}

type api struct {
	name, path string
	// admit checks the headers.
	admit   func(http.Header) (refusal Answer, ok bool)
	failure func(status int, code, message string) Answer
	// read fills in a call from its Body, and holds it to the rules that only this API has.
	read  func(*Call) error
	write func(Answer, Call) object
	// stream sends what write has made.
	stream func(*eventStream, gjson.Result, Call)
}

// APIs names the APIs that the server speaks.
func APIs() []string {
	var names []string
	for _, api := range apis {
		names = append(names, api.name)
	}
	return names
}

func listModels(w http.ResponseWriter, r *http.Request) {
	admit := admitOpenAI
	if r.Header.Get("Anthropic-Version") != "" {
		admit = admitAnthropic
	}
	answer, ok := admit(r.Header)
	if ok {
		answer.Body = encode(object{"object": "list", "data": []object{{"id": Model, "object": "model"}}})
	}
	answer.write(w)
}

func (s *Server) complete(api api, w http.ResponseWriter, r *http.Request) {
	if refusal, ok := api.admit(r.Header); !ok {
		refusal.write(w)
		return
	}
	call, err := readCall(api, r)
	if err != nil {
		s.mu.Lock()
		s.refusals = append(s.refusals, err.Error())
		s.mu.Unlock()
		api.failure(http.StatusBadRequest, "invalid_request_error", err.Error()).write(w)
		return
	}
	if call.model != Model {
		api.failure(http.StatusNotFound, "not_found_error", fmt.Sprintf("The model %q does not exist", call.model)).write(w)
		return
	}
	answer := s.record(call)(call)
	if !answer.await(r.Context().Done(), s.closing) {
		panic(http.ErrAbortHandler)
	}
	switch {
	case answer.Body != "":
	case answer.Status == 0, answer.Status == http.StatusOK:
		answer.Body = encode(api.write(answer.filled(call), call))
		if call.Stream && !answer.Flow.Ignored {
			w.Header().Set("Content-Type", "text/event-stream")
			api.stream(&eventStream{w: w, flow: answer.Flow, hungUp: r.Context().Done(), closing: s.closing}, gjson.Parse(answer.Body), call)
			return
		}
	default:
		answer.Body = api.failure(answer.Status, "error", http.StatusText(answer.Status)).Body
	}
	answer.write(w)
}

func readCall(api api, r *http.Request) (Call, error) {
	body, err := io.ReadAll(r.Body)
	call := Call{API: api.name, Header: r.Header, Body: body, Stream: gjson.GetBytes(body, "stream").Bool()}
	if err != nil || r.Header.Get("Content-Type") != "application/json" || !utf8.Valid(body) {
		return call, errors.New("send application/json in UTF-8")
	}
	if err := api.read(&call); err != nil {
		return call, err
	}
	return call, errors.Join(checkTurns(call.Turns), checkTools(call))
}

// decode refuses a field that the API does not have.
func decode(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
