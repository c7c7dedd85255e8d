package outbound

import (
	"io"
	"net/http"
	"strings"
)

// streamOverhead is about how much longer a reply gets when each few bytes are an event.
const streamOverhead = 16

// Fold reads a stream of server-sent events, and returns the reply that it amounts to.
type Fold func(events *http.Response) ([]byte, error)

// Folding returns an endpoint that gives fold each successful event stream as it arrives. What fold
// returns is then judged as any reply is. Other replies are read as before.
func (e *Endpoint) Folding(fold Fold) *Endpoint {
	folding := *e
	folding.fold = fold
	return &folding
}

func (e *Endpoint) readReply(response *http.Response) ([]byte, error) {
	if e.fold == nil || !succeeded(response.StatusCode) || !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return e.read(response.Body)
	}
	limited := &io.LimitedReader{R: response.Body, N: e.options.MaxReply * streamOverhead}
	whole, err := e.fold(&http.Response{Header: response.Header, Body: io.NopCloser(limited)})
	if limited.N == 0 || int64(len(whole)) > e.options.MaxReply {
		return nil, errTooLong
	}
	return whole, err
}
