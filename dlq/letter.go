// Package dlq lists, shows and redrives dead letters, and tells a route's on_failure target of them.
package dlq

import (
	"encoding/json"
	"time"

	"github.com/hookline/hookline/internal/fault"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// Stage is where a job failed.
type Stage string

// The stages.
const (
	Run      Stage = "run"
	Delivery Stage = "delivery"
)

// Letter is a dead letter as operators see it.
type Letter struct {
	ID         string      `json:"id"`
	Route      string      `json:"route"`
	Stage      Stage       `json:"stage"`
	Target     string      `json:"target,omitempty"`
	Cause      fault.Cause `json:"cause"`
	Error      string      `json:"error"`
	DeliveryID string      `json:"delivery_id"`
	Event      string      `json:"event"`
	RunID      string      `json:"run_id"`
	FailedAt   time.Time   `json:"failed_at"`
}

func letterOf(stored *pb.DeadLetter) Letter {
	stage := Run
	if stored.GetTarget() != "" {
		stage = Delivery
	}
	return Letter{
		ID:         stored.GetId(),
		Route:      stored.GetRoute(),
		Stage:      stage,
		Target:     stored.GetTarget(),
		Cause:      fault.Cause(stored.GetCause()),
		Error:      stored.GetError(),
		DeliveryID: stored.GetDeliveryId(),
		Event:      stored.GetEventType(),
		RunID:      stored.GetRunId(),
		FailedAt:   stored.GetFailedAt().AsTime(),
	}
}

// Detail is a dead letter with all that a redrive would use.
type Detail struct {
	Letter
	AcceptedAt time.Time `json:"accepted_at"`
	Attempts   []Attempt `json:"attempts"`
	// Payload is set where the run failed. Text and Output are the answer that was not delivered.
	Payload json.RawMessage `json:"payload,omitempty"`
	Text    string          `json:"text,omitempty"`
	Output  json.RawMessage `json:"output,omitempty"`
	// Raw is the stored record, where it is corrupt.
	Raw []byte `json:"raw,omitempty"`
}

// Attempt is one failure in a letter's history.
type Attempt struct {
	FailedAt time.Time   `json:"failed_at"`
	Cause    fault.Cause `json:"cause"`
	Error    string      `json:"error"`
	// Spent is false where the job only waited.
	Spent bool `json:"spent"`
}

func detailOf(stored *pb.DeadLetter, job *pb.Job) Detail {
	detail := Detail{
		Letter:     letterOf(stored),
		AcceptedAt: job.GetAcceptedAt().AsTime(),
		Attempts:   make([]Attempt, len(job.GetAttempts())),
		Payload:    job.GetEvent().GetPayload(),
		Text:       job.GetResult().GetText(),
		Output:     job.GetResult().GetOutput(),
	}
	if detail.Cause == fault.Corrupt {
		detail.Payload, detail.Raw = nil, detail.Payload
	}
	for i, attempt := range job.GetAttempts() {
		detail.Attempts[i] = Attempt{
			FailedAt: attempt.GetFailedAt().AsTime(),
			Cause:    fault.Cause(attempt.GetCause()),
			Error:    attempt.GetError(),
			Spent:    attempt.GetSpent(),
		}
	}
	return detail
}
