package cli

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/hookline/hookline/internal/screen"
	"github.com/hookline/hookline/internal/status"
)

const (
	// manyRoutes is where idle ones would push the others off the screen.
	manyRoutes = 15
	// namedStages is how many of those that share a wait are named.
	namedStages = 4
	nothing     = "-"
)

func writeStatus(page *bytes.Buffer, report status.Report, all bool) {
	shown := report.Routes
	if !all && len(shown) > manyRoutes {
		shown = slices.DeleteFunc(slices.Clone(shown), status.Route.Idle)
	}
	rows := newTable(page, "ROUTE", "QUEUED", "IN WORK", "TIMERS", "LANES", "PARKED", "OLDEST", "RATE", "CLEARS", "DEAD", "SPENT TODAY", "ROOM", "WAITS ON")
	waits := waitList{stages: map[status.Wait][]string{}}
	for _, route := range shown {
		rows.row(stageRow(route.Name, route.Stage, report.At, spendCell(route.Spend), status.Size(route.Room.LeftBytes))...)
		waits.add(route.Name, route.Waits)
		for _, target := range route.Targets {
			rows.row(stageRow("  → "+target.Name, target, report.At, "", "")...)
			waits.add(route.Name+" → "+target.Name, target.Waits)
		}
	}
	_ = rows.flush() // A buffer takes everything.
	if hidden := len(report.Routes) - len(shown); hidden > 0 {
		fmt.Fprintf(page, "%s idle; --all shows them.\n", english.Plural(hidden, "route is", "routes are"))
	} else if len(shown) == 0 {
		fmt.Fprintln(page, "There are no routes.")
	}
	waits.add("no route", report.Waits)
	waits.write(page, report.At)
}

func stageRow(name string, stage status.Stage, now time.Time, spend, room string) []string {
	b := stage.Backlog
	about := func(count int) string {
		if b.Estimated && count > 0 {
			return "~" + countCell(count)
		}
		return countCell(count)
	}
	oldest, clears, reasons := nothing, nothing, []string{}
	if !stage.OldestAt.IsZero() {
		oldest = status.Span(now.Sub(stage.OldestAt))
	}
	if stage.ClearsInSeconds > 0 {
		clears = seconds(stage.ClearsInSeconds)
	}
	for _, wait := range stage.Waits {
		reasons = append(reasons, string(wait.Reason))
	}
	if len(reasons) == 0 {
		reasons = []string{nothing}
	}
	return []string{
		name, about(b.Queued), countCell(b.InWork), about(b.Timers), about(b.Lanes), countCell(b.Parked),
		oldest, rateCell(stage.PerSecond), clears, countCell(stage.DeadLetters), spend, room, strings.Join(slices.Compact(reasons), ", "),
	}
}

func countCell(count int) string {
	if count == 0 {
		return nothing
	}
	return humanize.Comma(int64(count))
}

func rateCell(perSecond float64) string {
	switch {
	case perSecond == 0:
		return nothing
	case perSecond < 1:
		return fmt.Sprintf("%.0f/min", perSecond*60)
	default:
		return fmt.Sprintf("%.0f/s", perSecond)
	}
}

func spendCell(spend *status.Spend) string {
	if spend == nil {
		return nothing
	}
	short := func(tokens int64) string {
		return strings.ReplaceAll(humanize.SIWithDigits(float64(tokens), 1, ""), " ", "")
	}
	cell := short(spend.Tokens)
	if spend.TokenLimit > 0 {
		cell += "/" + short(spend.TokenLimit)
	}
	cell += " tokens"
	if spend.Cost+spend.CostLimit > 0 {
		cell += fmt.Sprintf(", %.2f", spend.Cost)
	}
	if spend.CostLimit > 0 {
		cell += fmt.Sprintf("/%.2f", spend.CostLimit)
	}
	return cell
}

// waitList says each wait once, however many stages share it.
type waitList struct {
	order  []status.Wait
	stages map[status.Wait][]string
}

func (l *waitList) add(stage string, waits []status.Wait) {
	for _, wait := range waits {
		if l.stages[wait] == nil {
			l.order = append(l.order, wait)
		}
		l.stages[wait] = append(l.stages[wait], stage)
	}
}

func (l *waitList) write(page *bytes.Buffer, now time.Time) {
	for _, wait := range l.order {
		stages := l.stages[wait]
		heading := strings.Join(stages[:min(len(stages), namedStages)], ", ")
		if more := len(stages) - namedStages; more > 0 {
			heading += fmt.Sprintf(" and %d more", more)
		}
		if !wait.Since.IsZero() {
			heading += fmt.Sprintf(", since %s (%s)", clock(wait.Since), status.Span(now.Sub(wait.Since)))
		}
		fmt.Fprintf(page, "\n%s:\n  %s\n  %s\n", screen.Line(heading), screen.Line(wait.Text), screen.Line(wait.Next))
	}
}
