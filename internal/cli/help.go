package cli

import "github.com/spf13/cobra"

// helpCommand replaces cobra's, which takes an unknown topic for a success.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND...]",
		Short:   "Show the help of a command",
		Example: "  hookline help dlq redrive",
		RunE: func(command *cobra.Command, args []string) error {
			topic, rest, err := command.Root().Find(args)
			if err != nil {
				return err
			}
			if len(rest) > 0 {
				return needSubcommand(topic, rest)
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

// addCompletion makes cobra's completion commands behave as ours do.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // It was just added.
	completion.Example, completion.RunE = "  source <(hookline completion bash)", needSubcommand
	for _, shell := range completion.Commands() {
		shell.Example = "  hookline completion " + shell.Name()
	}
}
