package app

import (
	"net/http"

	"github.com/hookline/hookline/internal/console"
	"github.com/hookline/hookline/router"
)

// withConsole adds the console to the admin port of a process that has the API.
func (p *process) withConsole(port http.Handler) http.Handler {
	if !p.Roles.Admin {
		return port
	}
	return (&console.Console{Port: port, Token: p.Settings.AdminToken, ReadToken: p.Settings.AdminReadToken, Log: p.Log}).Handler()
}

func (r *routes) Prompt(name string, event router.Event) string {
	// A caller of the API writes its own prompt, which is in the payload.
	if route := r.find(name); route != nil && !route.ForAPI {
		return route.Meaning.Prompt(event).Text
	}
	return ""
}
