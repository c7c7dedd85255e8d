package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

const (
	// A caller has writeTimeout to take what is sent, and a second more for each bytesPerSecond.
	writeTimeout   = 10 * time.Second
	bytesPerSecond = 64 << 10
	keepAlive      = 10 * time.Second
)

// exchange is one request.
type exchange struct {
	*Handler
	w   http.ResponseWriter
	r   *http.Request
	key *Key // nil until it is known
	// status is for the metric.
	status int
	events *eventStream // nil unless the answer is one
}

// write bounds only itself, so that a caller may wait for as long as a run lasts.
func (x *exchange) write(data []byte) error {
	x.setWriteDeadline(time.Now().Add(writeTimeout + time.Duration(len(data)/bytesPerSecond)*time.Second))
	if _, err := x.w.Write(data); err != nil || x.events == nil {
		return err
	}
	defer x.setWriteDeadline(time.Time{})
	return http.NewResponseController(x.w).Flush()
}

func (x *exchange) setWriteDeadline(deadline time.Time) {
	_ = http.NewResponseController(x.w).SetWriteDeadline(deadline) // It fails only where no connection is left.
}

func (x *exchange) answer(status int, body any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	x.status = status
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
	_ = x.write(append(data, '\n')) // Nobody is left to tell.
	return nil
}

// eventStream gathers server-sent events until flush.
type eventStream struct {
	exchange *exchange
	waiting  bytes.Buffer
	sentAt   time.Time
}

func (x *exchange) beginEvents() *eventStream {
	header := x.w.Header()
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-cache")
	header.Set("X-Accel-Buffering", "no")
	x.events = &eventStream{exchange: x}
	return x.events
}

// add takes the lines that come before the data, if any.
func (s *eventStream) add(lines string, data any) {
	s.waiting.WriteString(lines + "data: ")
	_ = json.NewEncoder(&s.waiting).Encode(data) // Each event is a struct of plain values.
	s.waiting.WriteByte('\n')
}

func (s *eventStream) addLine(line string) { fmt.Fprint(&s.waiting, line, "\n\n") }

// flush also keeps a quiet stream alive.
func (s *eventStream) flush() error {
	if s.waiting.Len() == 0 {
		if time.Since(s.sentAt) < keepAlive {
			return nil
		}
		s.addLine(": keepalive")
	}
	defer s.waiting.Reset()
	s.sentAt = time.Now()
	if s.exchange.write(s.waiting.Bytes()) != nil {
		return errCallerGone
	}
	return nil
}
