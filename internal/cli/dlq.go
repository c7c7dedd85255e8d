package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/hookline/hookline/dlq"
	"github.com/hookline/hookline/internal/admin"
)

func (s *session) dlqCommand() *cobra.Command {
	return group("dlq", "Look at dead letters, and send them on again", "  hookline dlq list --since 1h",
		s.dlqListCommand(), s.dlqShowCommand(), s.dlqRedriveCommand())
}

// filterFlags also checks the filter, before the command runs.
func filterFlags(command *cobra.Command) *dlq.Filter {
	filter, flags := &dlq.Filter{}, command.Flags()
	flags.StringVar(&filter.Route, "route", "", "only this route")
	flags.StringVar((*string)(&filter.Stage), "stage", "", "only this stage: run or delivery")
	flags.StringVar(&filter.Target, "target", "", "only this target")
	flags.StringVar((*string)(&filter.Cause), "cause", "", "only this cause, such as rejected")
	flags.Func("since", "only failures from this `time` on: 2h for two hours ago, a date, or RFC 3339", timeInto(&filter.Since))
	flags.Func("until", "only failures up to this `time`", timeInto(&filter.Until))
	command.PreRunE = func(*cobra.Command, []string) error { return filter.Check() }
	return filter
}

func (s *session) dlqListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List dead letters, oldest first",
		Example: "  hookline dlq list --route ops-alert --cause rejected\n  hookline dlq list --json | jq -r .delivery_id",
		Args:    cobra.NoArgs,
	}
	filter, asJSON := filterFlags(command), jsonFlag(command)
	command.RunE = s.online(func(ctx context.Context, api *admin.Client, _ []string) error {
		out := bufio.NewWriter(s.Stdout)
		letters := newTable(out, "ID", "FAILED", "ROUTE", "STAGE", "TARGET", "CAUSE", "DELIVERY ID", "ERROR")
		for letter, err := range api.Letters(ctx, *filter) {
			if err == nil && *asJSON {
				err = printJSON(out, letter)
			} else if err == nil {
				letters.row(letter.ID, clock(letter.FailedAt), letter.Route, string(letter.Stage), cmp.Or(letter.Target, "-"),
					string(letter.Cause), shorten(letter.DeliveryID, 40), shorten(letter.Error, 80))
			}
			if err != nil {
				return err
			}
		}
		if letters.rows == 0 && !*asJSON {
			fmt.Fprintln(s.Stderr, "No dead letters match.")
		}
		return errors.Join(letters.flush(), out.Flush())
	})
	return command
}

func (s *session) dlqShowCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "show ID",
		Short:   "Show one dead letter, with its failures and its payload or answer",
		Example: "  hookline dlq show 6lxkqzbhm3wfyvd2rj7tcu5ana",
		Args:    cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(command)
	command.RunE = s.online(func(ctx context.Context, api *admin.Client, args []string) error {
		letter, err := api.Letter(ctx, args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(s.Stdout, letter)
		}
		return s.printLetter(letter)
	})
	return command
}

func (s *session) printLetter(letter dlq.Detail) error {
	facts := newTable(s.Stdout)
	facts.field("Letter", letter.ID)
	facts.field("Route", letter.Route)
	facts.field("Stage", string(letter.Stage))
	facts.field("Target", letter.Target)
	facts.field("Delivery id", letter.DeliveryID)
	facts.field("Event", letter.Event)
	facts.field("Accepted", clock(letter.AcceptedAt))
	facts.field("Cause", string(letter.Cause))
	facts.field("Error", letter.Error)
	facts.row()
	facts.row("Failures:")
	for _, attempt := range letter.Attempts {
		facts.row("  "+clock(attempt.FailedAt), string(attempt.Cause), attempt.Error)
	}
	if err := facts.flush(); err != nil {
		return err
	}
	var payload bytes.Buffer
	if json.Indent(&payload, letter.Payload, "", "  ") == nil {
		s.printBlock("Payload", payload.String())
	}
	s.printBlock("Answer", letter.Text)
	s.printBlock("Stored record", string(letter.Raw))
	return nil
}

func (s *session) dlqRedriveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "redrive [ID...]",
		Short: "Return dead letters to the stage that they failed in",
		Long: "Return dead letters to the stage that they failed in: those named, or all that match the filters.\n\n" +
			"A failed run is run again, with the present config. A failed delivery sends the stored answer to\n" +
			"that target alone, with no model call.",
		Example: "  hookline dlq redrive --route ops-alert --stage delivery --yes",
	}
	filter, asJSON := filterFlags(command), jsonFlag(command)
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	command.RunE = s.online(func(ctx context.Context, api *admin.Client, ids []string) (err error) {
		selection := dlq.Selection{Filter: *filter}
		if len(ids) > 0 {
			selection.IDs = ids
		}
		if err := selection.Check(); err != nil {
			return usageError{err}
		}
		if len(ids) == 0 && !*yes {
			if selection.Filter, err = s.confirmRedrive(ctx, api, *filter); errors.Is(err, errNoneMatch) {
				return s.printRedriven(dlq.Redriven{}, *asJSON)
			} else if err != nil {
				return err
			}
		}
		totals, err := api.Redrive(ctx, selection)
		if err != nil {
			return err
		}
		return s.printRedriven(totals, *asJSON)
	})
	return command
}

var errNoneMatch = errors.New("no dead letters match")

// confirmRedrive asks, and returns a filter that takes no letters beyond those it counted.
func (s *session) confirmRedrive(ctx context.Context, api *admin.Client, filter dlq.Filter) (dlq.Filter, error) {
	var count, runs int
	var latest time.Time
	for letter, err := range api.Letters(ctx, filter) {
		if err != nil {
			return filter, err
		}
		if count++; letter.Stage == dlq.Run {
			runs++
		}
		if letter.FailedAt.After(latest) {
			latest = letter.FailedAt
		}
	}
	if count == 0 {
		return filter, errNoneMatch
	}
	filter.Until = latest
	return filter, s.confirm(ctx, fmt.Sprintf("Redrive %s, of which %d will run again?", english.Plural(count, "dead letter", ""), runs))
}

func (s *session) printRedriven(totals dlq.Redriven, asJSON bool) (err error) {
	if asJSON {
		err = printJSON(s.Stdout, totals)
	} else {
		fmt.Fprintf(s.Stdout, "Redrove %s.\n", english.Plural(totals.Redriven, "dead letter", ""))
		if totals.Gone > 0 {
			fmt.Fprintf(s.Stdout, "%d had been redriven by someone else.\n", totals.Gone)
		}
		if totals.Corrupt > 0 {
			fmt.Fprintf(s.Stdout, "%d stay, because their records are corrupt.\n", totals.Corrupt)
		}
	}
	if totals.Error != "" {
		return fmt.Errorf("the redrive stopped early, and the other letters stay: %s", totals.Error)
	}
	return err
}
