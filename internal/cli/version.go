package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the linker, for a build that has no module version or repository to take one from.
var version string

func (s *session) versionCommand() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Print the version", Example: "  hookline version", Args: cobra.NoArgs}
	asJSON := jsonFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		build := struct {
			Version  string `json:"version"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{"(devel)", runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		if info, ok := debug.ReadBuildInfo(); ok {
			build.Version = cmp.Or(version, info.Main.Version, build.Version)
		}
		if *asJSON {
			return printJSON(s.Stdout, build)
		}
		fmt.Fprintln(s.Stdout, "hookline", build.Version, build.Go, build.Platform)
		return nil
	}
	return command
}
