package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/hookline/hookline/internal/status"
	"github.com/hookline/hookline/internal/story"
)

// What keeps a story on one screen.
const (
	momentRunes = 160
	answerRunes = 400
	answerLines = 6
)

func (s *session) printStory(told story.Story, full bool) error {
	facts := newTable(s.Stdout)
	facts.field("Delivery id", told.DeliveryID)
	facts.field("Route", told.Route)
	facts.field("Event", told.Type)
	facts.field("Accepted", clock(told.AcceptedAt))
	facts.field("State", string(told.State))
	if len(told.Deliveries) > 0 {
		facts.field("Targets", deliveriesCell(told.Event))
	}
	if told.Tokens > 0 {
		facts.field("Spent", humanize.Comma(told.Tokens)+" tokens"+costing(told.Cost))
	}
	if told.PayloadBytes > 0 {
		facts.field("Payload", status.Size(int64(told.PayloadBytes)))
	}
	for _, note := range told.Notes {
		facts.field("Note", note)
	}
	facts.row()
	writeTimeline(facts, told, full)
	if err := facts.flush(); err != nil {
		return err
	}

	if !full {
		s.printBlock("Answer", opening(told.Answer))
		return nil
	}
	s.printBlock("Answer", told.Answer)
	var payload bytes.Buffer
	if json.Indent(&payload, told.Payload, "", "  ") == nil {
		s.printBlock("Payload", payload.String())
	}
	return nil
}

// writeTimeline folds a failure that repeats into one line.
func writeTimeline(rows *table, told story.Story, full bool) {
	for rest := told.Timeline; len(rest) > 0; {
		moment, repeats := rest[0], 1
		for !full && moment.Kind == story.KindFailed && repeats < len(rest) &&
			rest[repeats].Kind == moment.Kind && rest[repeats].Name == moment.Name && rest[repeats].Text == moment.Text {
			repeats++
		}
		text := moment.Text
		if !full {
			text = shorten(text, momentRunes)
		}
		details := []string{moment.Name, measures(moment), text, pointer(moment)}
		if repeats > 1 {
			details[1] = fmt.Sprintf("%d times, until +%s", repeats, status.Span(rest[repeats-1].At.Sub(told.AcceptedAt)))
		}
		rows.row(moment.At.Local().Format("15:04:05.000"), "+"+status.Span(moment.At.Sub(told.AcceptedAt)), string(moment.Kind),
			strings.Join(slices.DeleteFunc(details, func(detail string) bool { return detail == "" }), " · "))
		rest = rest[repeats:]
	}
}

func measures(m story.Moment) (text string) {
	if m.TookSeconds > 0 {
		text = seconds(m.TookSeconds)
	}
	if m.Kind == story.KindModel {
		text += fmt.Sprintf(", %s tokens in, %s out%s", humanize.Comma(m.InputTokens), humanize.Comma(m.OutputTokens), costing(m.Cost))
	}
	if m.Failed && (m.Kind == story.KindModel || m.Kind == story.KindTool) {
		text += ", failed"
	}
	return strings.TrimPrefix(text, ", ")
}

func pointer(m story.Moment) string {
	switch {
	case m.ID == "":
		return ""
	case m.Kind == story.KindParked:
		return "approval " + m.ID
	default:
		return "hookline dlq show " + m.ID
	}
}

func costing(cost float64) string {
	if cost == 0 {
		return ""
	}
	return ", costing " + humanize.Ftoa(cost)
}

func seconds(count float64) string { return status.Span(time.Duration(count * float64(time.Second))) }

func opening(answer string) string {
	lines := strings.SplitAfterN(shorten(answer, answerRunes), "\n", answerLines+1)
	if start := strings.Join(lines[:min(len(lines), answerLines)], ""); strings.TrimSpace(start) != strings.TrimSpace(answer) {
		return strings.TrimRight(start, "\n") + "\n(--full shows the rest)"
	}
	return answer
}
