package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/hookline/hookline/internal/config"
)

const nextSteps = `Wrote %s. Next:

  export WEBHOOK_SECRET=$(openssl rand -hex 32)   # what senders sign with
  hookline check%[2]s
  hookline serve%[2]s

and then, in another terminal:

  hookline webhook test hello
`

func (s *session) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init",
		Short:   "Write a starter hookline.yaml",
		Example: "  hookline init",
		Args:    cobra.NoArgs,
		RunE: s.work(func(context.Context, []string) error {
			path := s.settings.ConfigFile
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // It holds no secret.
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already; edit it, or name another file with --config", path)
			}
			if err != nil {
				return err
			}
			_, err = file.WriteString(config.Starter)
			if err := errors.Join(err, file.Close()); err != nil {
				return err
			}
			var flag string
			if s.configFlag != "" {
				flag = " --config " + path
			}
			fmt.Fprintf(s.Stdout, nextSteps, path, flag)
			return nil
		}),
	}
}
