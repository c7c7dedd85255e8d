package app

import (
	"net/http"

	"github.com/hookline/hookline/internal/console"
)

// withConsole adds the console to the admin port of a process that has the API.
func (p *process) withConsole(port http.Handler) http.Handler {
	if !p.Roles.Admin {
		return port
	}
	pages := &console.Console{
		Port: port, Token: p.Settings.AdminToken, ReadToken: p.Settings.AdminReadToken, Store: p.bus, Loaded: p.routes.loaded.Load, Log: p.Log,
	}
	return pages.Handler()
}
