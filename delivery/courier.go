// Package delivery takes a result to one target. Retrying, holding and concurrency are the bus's.
package delivery

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	"github.com/hookline/hookline/delivery/target"
	"github.com/hookline/hookline/internal/fault"
	hooklinev1 "github.com/hookline/hookline/proto/hookline/v1"
)

// Courier delivers the results of any route to one target. It is safe for concurrent use.
type Courier struct {
	to *target.Target
}

// New returns the courier of a target.
func New(to *target.Target) *Courier { return &Courier{to} }

// Deliver makes one attempt, and returns the service's answer in brief, such as "200 OK". An error
// carries a verdict, unless it wraps that of ctx.
func (c *Courier) Deliver(ctx context.Context, job *hooklinev1.Job) (reply string, err error) {
	result := job.GetResult()
	if result == nil || job.GetRunId() == "" {
		// With no run id, receivers would drop every such result but the first as a repeat.
		return "", fault.New(fault.Permanent, fault.Corrupt, "the job lacks a result or a run id")
	}
	return c.to.Send(ctx, target.Message{
		ID:         messageID(job.GetRunId(), c.to.Name()),
		Route:      job.GetRoute(),
		Event:      job.GetEventType(),
		DeliveryID: job.GetDeliveryId(),
		Text:       result.GetText(),
		Output:     result.GetOutput(),
	})
}

// messageID must not change between releases: receivers drop repeats by it, across an upgrade too.
func messageID(runID, targetName string) string {
	sum := sha256.Sum256([]byte(runID + "\x00" + targetName))
	return "msg_" + hex.EncodeToString(sum[:16])
}
