package tool

import (
	"encoding/json"
	"strings"
)

// object is the schema of a built-in tool's arguments. Each property is a name and its schema, in JSON.
func object(required []string, properties ...string) string {
	names, _ := json.Marshal(append([]string{}, required...)) // strings always marshal
	return `{"type":"object","properties":{` + strings.Join(properties, ",") +
		`},"required":` + string(names) + `,"additionalProperties":false}`
}
