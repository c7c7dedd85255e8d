package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hookline/hookline/agentworker"
	"github.com/hookline/hookline/agentworker/skill"
	"github.com/hookline/hookline/internal/setting"
)

// defaultSkillsDir is beside the config file.
const defaultSkillsDir = "skills"

func (b builder) buildAgent(route *Route, path []string) error {
	cfg := route.Config.Agent
	if err := cfg.Validate(); err != nil {
		return err
	}
	err := errors.Join(b.checkModels(cfg, path), b.findToolsets(route), b.checkAnnounce(route.Config))
	if !b.works([]string{"routes", route.Name}) {
		return err
	}
	parts := agentworker.Parts{Model: b.config.Models[cfg.ModelName()], Fallback: b.config.Models[cfg.FallbackModel]}
	for _, toolset := range route.Toolsets {
		parts.Toolsets = append(parts.Toolsets, toolset.Set)
	}
	for index, entry := range cfg.Skills {
		loaded, failure := b.loadSkill(entry, parts.Skills)
		if err = errors.Join(err, setting.At(failure, "skills", strconv.Itoa(index))); failure == nil {
			parts.Skills = append(parts.Skills, loaded)
		}
	}
	// A model that failed to build has its own problem.
	if err != nil || parts.Model == nil && !cfg.DeliverOnly {
		return err
	}
	route.Agent, err = agentworker.New(route.Meaning, cfg, parts)
	return err
}

func (b builder) checkModels(cfg agentworker.RouteConfig, path []string) error {
	name, declared := cfg.ModelName(), b.config.modelNames
	switch {
	case name == "" || slices.Contains(declared, name) || b.hasGap(under(path, "model")):
	case len(declared) == 0:
		return setting.Errorf("model", "the route needs a model, and none is declared; add models.%s, or set deliver_only: true", name)
	case cfg.Model == "":
		return setting.Errorf("model", "is missing, and no model is named %q; name one here, as in model: %s", name, declared[0])
	default:
		return setting.Errorf("model", "no model is named %q; %s", name, suggest(name, declared))
	}
	switch spare := cfg.FallbackModel; {
	case spare == "":
	case !slices.Contains(declared, spare):
		return setting.Errorf("fallback_model", "no model is named %q; %s", spare, suggest(spare, declared))
	case spare == name && !b.hasGap(under(path, "model")):
		return setting.Errorf("fallback_model", "%q is the route's model already; name another, or remove the key", spare)
	}
	return nil
}

func (b builder) findToolsets(route *Route) error {
	var problems []error
	for index, name := range route.Config.Agent.Tools {
		if toolset := b.config.Toolsets[name]; toolset != nil {
			route.Toolsets = append(route.Toolsets, toolset)
			continue
		}
		problems = append(problems, setting.At(undeclared("toolset", "tools", name, b.config.Toolsets), "tools", strconv.Itoa(index)))
	}
	return errors.Join(problems...)
}

func (b builder) checkAnnounce(cfg RouteConfig) error {
	var err error
	switch name := cfg.Agent.Approvals.Announce; {
	case name == "":
	case b.config.Targets[name] == nil:
		err = undeclared("target", "targets", name, b.config.Targets)
	case cfg.Agent.Review && slices.Contains(cfg.Delivery.Targets(), name):
		err = fmt.Errorf("%q gets the route's results, and an announcement would show it each draft before its review; name another target", name)
	}
	return setting.At(err, "approvals", "announce")
}

func (b builder) loadSkill(entry string, earlier []*skill.Skill) (*skill.Skill, error) {
	folder, err := b.findSkill(entry)
	if err != nil {
		return nil, err
	}
	loaded, err := skill.Load(b.files, folder)
	if err == nil && slices.ContainsFunc(earlier, func(other *skill.Skill) bool { return other.Name == loaded.Name }) {
		err = fmt.Errorf("the route has a skill named %q already; remove or rename one", loaded.Name)
	}
	return loaded, err
}

func (b builder) findSkill(entry string) (string, error) {
	if skill.IsPath(entry) {
		return b.files.absolute(entry), nil
	}
	folder, known, err := skill.Find(b.files, b.config.skillsDirs, entry)
	if folder != "" || err != nil {
		return folder, err
	}
	next := "add its folder, set skills_dir, or give a path that starts with ./"
	if len(known) > 0 {
		next = suggest(entry, known)
	}
	return "", fmt.Errorf("no skill named %q is in %s; %s", entry, strings.Join(b.config.skillsDirs, " or "), next)
}
