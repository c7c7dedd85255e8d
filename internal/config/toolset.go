package config

import (
	"maps"
	"slices"

	"github.com/hookline/hookline/agentworker/memory"
	"github.com/hookline/hookline/agentworker/tool"
)

// Toolset is an entry under `tools`.
type Toolset struct {
	Name   string
	Config tool.Config
	// Set is nil unless the worker role uses it here.
	Set *tool.Set
}

func (b builder) addToolset(name string, cfg tool.Config) {
	path, from := []string{"tools", name}, b.config.origin
	cfg.Folder = from.dir
	added, decoded := &Toolset{Name: name, Config: cfg}, !b.failed(path)
	b.add(path, checkName(name, maps.Keys(b.config.Toolsets)))
	b.config.Toolsets[name] = added
	if !decoded || !b.works(path) {
		return
	}
	// A reload for another reason must not restart an MCP server.
	if earlier := b.earlier[name]; earlier != nil && earlier.Set != nil && earlier.Set.Unchanged(cfg) {
		added.Set = earlier.Set
		return
	}
	var err error
	added.Set, err = tool.New(name, cfg, from.opts.Client)
	b.add(path, err)
}

// Grant is some of a route's tools, as far as the config alone tells.
type Grant struct {
	// Tool is SET_TOOL, or SET_* for all of a built-in kind's.
	Tool string `json:"tool"`
	// Type is the toolset's, and empty for the memory.
	Type          string `json:"type,omitempty"`
	NeedsApproval bool   `json:"needs_approval,omitempty"`
}

// Grants lists the route's tools. It needs no role, no secret and no connection.
func (r *Route) Grants() []Grant {
	var grants []Grant
	for _, toolset := range r.Toolsets {
		cfg := toolset.Config
		names := slices.Concat(cfg.Allow, cfg.Approve)
		if cfg.Allow == nil && cfg.Type != "mcp" {
			names = append(names, "*")
		}
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			grants = append(grants, Grant{toolset.Name + "_" + name, cfg.Type, slices.Contains(cfg.Approve, name)})
		}
	}
	if cfg := r.Config.Agent.Memory; cfg.Enabled() {
		grants = append(grants, Grant{Tool: memory.ToolName, NeedsApproval: cfg.NeedsApproval()})
	}
	return grants
}
