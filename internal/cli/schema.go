package cli

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/hookline/hookline/internal/config"
)

func (s *session) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of hookline.yaml, for an editor",
		Example: "  hookline schema > hookline.schema.json\n" +
			"  # and as the first line of hookline.yaml:\n" +
			"  # yaml-language-server: $schema=hookline.schema.json",
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			encoder := json.NewEncoder(s.Stdout)
			encoder.SetIndent("", "  ")
			return encoder.Encode(config.Schema())
		},
	}
}
