package model

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/hookline/hookline/internal/fault"
	"github.com/hookline/hookline/internal/outbound"
	hooklinev1 "github.com/hookline/hookline/proto/hookline/v1"
)

// widelyTakenCap is the highest cap that is sent unasked, since many models would refuse more.
const widelyTakenCap = 16384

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
}

// Answer is the assistant's turn, and what it cost.
type Answer struct {
	// Turn is whole, in valid UTF-8, and has text, calls or both. A call's id is unique in the
	// conversation, but it may name any tool. Turn is nil beside an error.
	Turn *hooklinev1.Turn
	// Usage is set beside an error too, if tokens were spent.
	Usage *hooklinev1.Usage
}

// question is a request as it goes to one model.
type question struct {
	Request
	// cap is the most tokens that the answer may take, or zero.
	cap int64
	// format is how the API's own parameter carries the schema.
	format fit
	// plain sends the conversation as if another model had held it, without reasoning.
	plain bool
}

// Ask returns the next turn. It pays for one answer at most: it asks again only when the server
// refuses a schema, a cap or earlier reasoning, which the run can do without. An error carries a verdict, unless it
// wraps that of ctx.
func (m *Model) Ask(ctx context.Context, request Request) (Answer, error) {
	q := question{Request: request, cap: m.capWithin(request.MaxOutputTokens), format: m.formatFor(request)}
	wanted := q.format
	for {
		sent, err := m.api.encode(m, q)
		if err != nil {
			return Answer{}, fault.New(fault.Permanent, fault.Corrupt, "the conversation cannot be encoded: %w", err)
		}
		body, err := m.send(ctx, http.MethodPost, m.api.path, sent)
		if err == nil {
			if q.format != wanted {
				m.fits.set(q.Schema, q.format)
			}
			return m.answer(q, len(sent), body)
		}
		if errors.Is(err, outbound.ErrNoAnswerInTime) {
			// The provider may bill it, so it is counted, and not repeated without end.
			return Answer{Usage: tokens{}.orEstimate(len(sent), 0).usage(m.cfg.Model, m.cfg.Prices)}, fault.New(fault.Retry, fault.Timeout, "%w", err)
		}
		if !m.giveWay(&q, err) {
			return Answer{}, err
		}
	}
}

// giveWay takes out of q a part that the server may have refused, and reports whether there was one.
func (m *Model) giveWay(q *question, refusal error) bool {
	failure := fault.Of(refusal)
	unexplained := failure.Verdict == fault.Permanent && failure.Cause == fault.Rejected
	reasoned := slices.ContainsFunc(q.Turns, func(turn *hooklinev1.Turn) bool {
		return turn.GetNativeTo() == m.identity && len(turn.GetNative()) > 0
	})
	switch {
	case q.cap > 0 && m.cfg.MaxOutputTokens == 0 && (errors.Is(refusal, errCap) || failure.Cause == fault.TooLarge):
		q.cap = 0 // vLLM counts it towards the context
	case !q.plain && (errors.Is(refusal, errReasoning) || reasoned && unexplained):
		q.plain = true // it is bound to the key and the instructions, which may have changed since
	case q.format != unfit && (errors.Is(refusal, errSchema) || unexplained):
		q.format = unfit
	default:
		return false
	}
	return true
}

func (m *Model) capWithin(budget int64) int64 {
	configured := m.cfg.MaxOutputTokens
	if budget > 0 && (budget < configured || configured == 0 && budget <= widelyTakenCap) {
		return budget
	}
	return configured
}
