package delivery

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/hookline/hookline/internal/setting"
	"github.com/hookline/hookline/router"
)

// ownFields are those that a target's `when` can read on every route.
var ownFields = []string{"text", "route", "event", "event_type", "delivery_id", "payload"}

// CheckWhen refuses a target's `when` that needs a field which a route's answers never have, since
// that would drop every message unnoticed.
func CheckWhen(target string, when []router.FilterConfig, outputSchema setting.JSON) error {
	schema := gjson.ParseBytes(outputSchema)
	for _, filter := range when {
		if err := CheckWhen(target, filter.All, outputSchema); err != nil {
			return err
		}
		field, _, _ := strings.Cut(strings.TrimPrefix(filter.Field, "output."), ".")
		passesWithout := filter.NotEquals != nil || filter.Missing != nil || filter.Exists != nil
		_, listed := schema.Get("properties").Map()[field]
		closed := schema.Get("additionalProperties").Type == gjson.False && !schema.Get("patternProperties").Exists()
		switch {
		case field == "" || passesWithout || slices.Contains(ownFields, field):
		case outputSchema == nil:
			return fmt.Errorf("target %s would get nothing: its when needs %q, and the route has no output_schema; add one", target, field)
		case closed && !listed && field != "output":
			return fmt.Errorf("target %s would get nothing: its when needs %q, which output_schema does not allow; add it there", target, field)
		}
	}
	return nil
}
