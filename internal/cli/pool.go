package cli

import (
	"github.com/spf13/cobra"

	"github.com/hookline/hookline/internal/app"
	"github.com/hookline/hookline/internal/config"
)

// poolFlags adds --routes and --except-routes, either of which replaces both of their variables.
func (s *session) poolFlags(command *cobra.Command, roles *app.Roles) {
	var pool config.Pool
	command.Flags().Var(&pool.Routes, "routes", "narrow the worker role to these routes, with commas between them")
	command.Flags().Var(&pool.ExceptRoutes, "except-routes", "narrow the worker role to all other routes, subscribed ones too")
	command.MarkFlagsMutuallyExclusive("routes", "except-routes")
	command.PreRunE = func(*cobra.Command, []string) error {
		if pool.Names() == nil {
			return nil
		}
		if !roles.Worker {
			return usagef("--routes and --except-routes narrow only the worker role, which --roles leaves out")
		}
		s.Environ = append(s.Environ, "HOOKLINE_ROUTES="+pool.Routes.String(), "HOOKLINE_EXCEPT_ROUTES="+pool.ExceptRoutes.String())
		return nil
	}
}
