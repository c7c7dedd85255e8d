package config

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/hookline/hookline/agentworker/model"
	"github.com/hookline/hookline/delivery/target"
	"github.com/hookline/hookline/internal/config/tree"
	"github.com/hookline/hookline/router"
)

// builder hands each decoded part to its package's constructor. A part that did not decode is
// skipped, since its other faults would follow from that one.
type builder struct {
	config *Config
	*findings
	files *files
	// earlier is the toolsets of the config that this one is to replace, if any.
	earlier map[string]*Toolset
}

func (b builder) build(decoded document) {
	b.config.Models, b.config.modelNames = map[string]*model.Model{}, slices.Sorted(maps.Keys(decoded.Models))
	for name, cfg := range inOrder(b.root.Get("models"), decoded.Models) {
		b.addModel(name, cfg)
	}

	b.config.Toolsets = map[string]*Toolset{}
	for name, cfg := range inOrder(b.root.Get("tools"), decoded.Tools) {
		b.addToolset(name, cfg)
	}
	if decoded.SkillsDir == nil {
		b.config.skillsDirs = []string{b.files.absolute(defaultSkillsDir)}
	}
	for _, dir := range decoded.SkillsDir {
		b.config.skillsDirs = append(b.config.skillsDirs, string(dir))
	}

	b.config.Targets = map[string]*Target{}
	if _, declared := decoded.Targets[target.LogName]; !declared {
		b.addTarget(target.LogName, target.Config{Type: target.LogName})
	}
	for name, cfg := range inOrder(b.root.Get("targets"), decoded.Targets) {
		b.addTarget(name, cfg)
	}

	for name, cfg := range inOrder(b.root.Get("routes"), decoded.Routes) {
		b.config.Routes = append(b.config.Routes, b.route(name, cfg))
	}
	b.buildAPI(decoded.API)
}

// inOrder yields a decoded map in the order of the file.
func inOrder[T any](node *tree.Node, decoded map[string]T) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		left := maps.Clone(decoded)
		for index := 0; len(left) > 0; index++ {
			name := node.Entries[index].Key
			if value, ok := left[name]; ok && !yield(name, value) {
				return
			}
			delete(left, name)
		}
	}
}

func (b builder) addModel(name string, cfg model.Config) {
	path, opts := []string{"models", name}, b.config.origin.opts
	if b.failed(path) || !b.works(path) {
		return
	}
	built, err := model.New(cfg, opts.Client)
	b.add(path, err)
	b.config.Models[name] = built
}

// checkName also refuses names that differ only in case, because they become the names of folders.
func checkName(name string, taken iter.Seq[string]) error {
	for other := range taken {
		switch {
		case other == name && name == keyRoutePrefix+defaultKey:
			return fmt.Errorf("%q is kept for the route of API_SERVER_KEY; use another name", name)
		case other == name:
			return fmt.Errorf("%q is in the config file already; use another name", name)
		case strings.EqualFold(other, name):
			return fmt.Errorf("%q differs from %q only in case, which some disks ignore; use another name", name, other)
		}
	}
	return router.CheckName(name)
}
