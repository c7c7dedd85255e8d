package app

import (
	"fmt"
	"slices"
	"strings"
)

// Roles is the parts of the pipeline that one process runs. It is a command-line flag's value.
type Roles struct {
	Ingress, Worker, Delivery, Admin bool
}

// AllRoles is the whole pipeline.
func AllRoles() Roles { return Roles{true, true, true, true} }

type role struct {
	name string
	on   *bool
}

func (r *Roles) table() []role {
	return []role{{"ingress", &r.Ingress}, {"worker", &r.Worker}, {"delivery", &r.Delivery}, {"admin", &r.Admin}}
}

func (r *Roles) String() string {
	var names []string
	for _, role := range r.table() {
		if *role.on {
			names = append(names, role.name)
		}
	}
	return strings.Join(names, ",")
}

// Set reads names with commas between them.
func (r *Roles) Set(list string) error {
	*r = Roles{}
	table := r.table()
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(table, func(role role) bool { return role.name == strings.TrimSpace(name) })
		if i < 0 {
			return fmt.Errorf("%q is not a role; choose from ingress, worker, delivery and admin", name)
		}
		*table[i].on = true
	}
	return nil
}

// Type names the value in the help.
func (*Roles) Type() string { return "roles" }
