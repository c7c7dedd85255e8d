package model

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/hookline/hookline/internal/fault"
	hooklinev1 "github.com/hookline/hookline/proto/hookline/v1"
)

// A budget with more left than this is not sent as a cap, since many models would refuse it.
const widelyTakenCap = 16384

// Tool is what a model is told about a tool.
type Tool struct {
	// Name has 64 letters, digits, underscores and hyphens at most.
	Name        string
	Description string
	// Parameters is the JSON Schema of an object, or empty for a tool that takes nothing.
	Parameters json.RawMessage
}

// Request is a conversation that waits for the assistant's turn.
type Request struct {
	// System is the operator's instructions, if any.
	System string
	// Turns may come from any model and API.
	Turns []*hooklinev1.Turn
	Tools []Tool
	// NoMoreTools asks for an answer while the tools stay declared. Some servers ignore it.
	NoMoreTools bool
	// Schema is asked of the answer, as firmly as the provider allows. The caller validates.
	Schema json.RawMessage
	// MaxOutputTokens is what the run's budget has left, or zero. It only ever lowers the cap.
	MaxOutputTokens int64

	// Prompt is one user turn, for a request without Turns.
	Prompt string
}

// Answer is the assistant's turn, and what it cost.
type Answer struct {
	// Turn is whole, in valid UTF-8, and has text, calls or both. A call's id is unique in the
	// conversation, but it may name any tool. Turn is nil beside an error.
	Turn *hooklinev1.Turn
	// Usage is set beside an error too, if tokens were spent.
	Usage *hooklinev1.Usage

	// Text is that of Turn.
	Text string
}

// question is a request as it goes to one model.
type question struct {
	Request
	// cap is the most tokens that the answer may take, or zero.
	cap int64
	// format is how the API's own parameter carries the schema.
	format fit
}

// Ask returns the next turn. It pays for one answer at most: it asks again only when the server
// refuses a schema or a cap that the run can do without. An error carries a verdict, unless it
// wraps that of ctx.
func (m *Model) Ask(ctx context.Context, request Request) (Answer, error) {
	if len(request.Turns) == 0 {
		request.Turns = []*hooklinev1.Turn{{Role: hooklinev1.Role_ROLE_USER, Text: request.Prompt}}
	}
	q := question{Request: request, cap: m.capWithin(request.MaxOutputTokens), format: m.formatFor(request)}
	schemaRefused := false
	for {
		sent, err := m.api.encode(m, q)
		if err != nil {
			return Answer{}, fault.New(fault.Permanent, fault.Corrupt, "the conversation cannot be encoded: %w", err)
		}
		body, err := m.send(ctx, http.MethodPost, m.api.path, sent)
		switch {
		case err == nil:
			if schemaRefused {
				m.fits.set(q.Schema, unfit)
			}
			return m.answer(q, len(sent), body)
		case q.cap > 0 && m.cfg.MaxOutputTokens == 0 && (errors.Is(err, errCap) || fault.Of(err).Cause == fault.TooLarge):
			q.cap = 0 // vLLM counts it towards the context
		case q.format != unfit && (errors.Is(err, errSchema) || fault.Of(err).Cause == fault.Rejected):
			q.format, schemaRefused = unfit, true
		default:
			return Answer{}, err
		}
	}
}

func (m *Model) capWithin(budget int64) int64 {
	configured := m.cfg.MaxOutputTokens
	if budget > 0 && (budget < configured || configured == 0 && budget <= widelyTakenCap) {
		return budget
	}
	return configured
}
