package cli_test

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hookline/hookline/internal/cli"
)

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	t.Parallel()
	listed := regexp.MustCompile(`(?m)^  (\S+)`)
	var visited []string
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		command := queue[0]
		visited = append(visited, command)
		var help, errs strings.Builder
		status := cli.Run(t.Context(), cli.Process{Args: strings.Fields(command + " --help"), Stdout: &help, Stderr: &errs})
		if status != 0 || errs.Len() > 0 || !strings.Contains(section(help.String(), "Examples"), "hookline"+command) {
			t.Errorf("hookline%s --help exited with %d, and must show an example of itself:\n%s%s", command, status, &help, &errs)
		}
		for _, name := range listed.FindAllStringSubmatch(section(help.String(), "Available Commands"), -1) {
			queue = append(queue, command+" "+name[1])
		}
	}
	if !slices.Contains(visited, " dlq redrive") {
		t.Errorf("the help leads only to %q", visited)
	}
}

func section(help, heading string) string {
	_, rest, _ := strings.Cut(help, heading+":\n")
	text, _, _ := strings.Cut(rest, "\n\n")
	return text
}

func TestASignalEndsTheWaitForStdin(t *testing.T) {
	t.Parallel()
	stdin, keyboard := io.Pipe()
	defer keyboard.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	var errs strings.Builder
	status := cli.Run(ctx, cli.Process{Args: []string{"webhook", "test", "a", "--file", "-"}, Stdin: stdin, Stdout: io.Discard, Stderr: &errs})
	if status != 1 || errs.String() != "hookline: interrupted\n" {
		t.Errorf("exited with %d and %q", status, &errs)
	}
}
