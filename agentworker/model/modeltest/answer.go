package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"
)

// Answer is how the server treats one call.
type Answer struct {
	// Text is the model's answer. Usage counts one token a word.
	Text string
	// FinishReason is "stop" by default.
	FinishReason string

	// Status is 200 by default.
	Status int
	Header http.Header
	// Body, if set, is sent in place of a completion.
	Body string

	// Delay and then Until, if set, hold the answer back, for as long as the caller waits.
	Delay time.Duration
	Until <-chan struct{}
}

// Echo answers "echo: " and the prompt.
func Echo(call Call) Answer { return Answer{Text: "echo: " + call.Prompt} }

// Failure is an error in OpenAI's shape, with code as its type too.
func Failure(status int, code, message string) Answer {
	return Answer{
		Status: status,
		Body:   fmt.Sprintf(`{"error":{"message":%s,"type":%s,"param":null,"code":%[2]s}}`, quote(message), quote(code)),
	}
}

// await reports whether the answer's time came while it was still wanted.
func (a Answer) await(hungUp, closing <-chan struct{}) bool {
	return (a.Delay == 0 || arrives(time.After(a.Delay), hungUp, closing)) &&
		(a.Until == nil || arrives(a.Until, hungUp, closing))
}

func arrives[T any](signal <-chan T, hungUp, closing <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	case <-hungUp:
	case <-closing:
	}
	return false
}

func (a Answer) write(w http.ResponseWriter, call Call) {
	w.Header().Set("Content-Type", "application/json")
	maps.Copy(w.Header(), a.Header)
	status := cmp.Or(a.Status, http.StatusOK)
	w.WriteHeader(status)
	switch {
	case a.Body != "":
	case status == http.StatusOK:
		a.Body = a.completion(call)
	default:
		a.Body = Failure(status, "error", http.StatusText(status)).Body
	}
	_, _ = io.WriteString(w, a.Body) // the caller may have hung up
}

func (a Answer) completion(call Call) string {
	input, output := len(strings.Fields(call.System+" "+call.Prompt)), len(strings.Fields(a.Text))
	return fmt.Sprintf(`{"id":"chatcmpl-1","object":"chat.completion","created":%d,"model":%q,`+
		`"choices":[{"index":0,"message":{"role":"assistant","content":%s,"refusal":null},"finish_reason":%s}],`+
		`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`,
		time.Now().Unix(), Model, quote(a.Text), quote(cmp.Or(a.FinishReason, "stop")), input, output, input+output)
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // a string always marshals
	return quoted
}
