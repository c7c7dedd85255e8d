package app

// checkPool warns of a name that may be mistyped. It cannot refuse one, which may yet be subscribed.
func (r *routes) checkPool() {
	for _, name := range r.settings.Names() {
		if r.roles.Worker && r.find(name) == nil && !r.currentConfig().HasKeyRoute(name) {
			r.log.Warn().Str("route", name).Msg("the worker pool names a route that is neither in the config nor subscribed; check its spelling")
		}
	}
}
