package router_test

import (
	"strings"
	"testing"

	"github.com/hookline/hookline/router"
	"github.com/hookline/hookline/router/internal/jsontest"
)

func TestKeys(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", router.StringLimit+1)
	e := event(`{"repo":"o/r","n":12345678901234567890,"digits":"12","tag":"a#b","no":false,"zero":0,"map":{"b":1, "a":2},
		"nil":null,"blank":"","space":" ","list":[ ],"none":{},"long":"` + long + `"}`)
	for template, want := range map[string]string{
		"repo":                  "o/r",
		"map.a":                 "2",
		"{repo}#{n}":            "o/r#12345678901234567890",
		"{event_type}:{digits}": `ping:"12"`,
		"{tag}#{tag}":           `a\#b#a#b`,
		"k-{no}{zero}!":         "k-false|0!",
		"map":                   `{"a": 2, "b": 1}`,
		"long":                  long,

		"": "", "gone": "", "{repo}{gone}": "", "nil": "", "{repo}/{blank}": "", "space": "", "list": "", "none": "",
	} {
		route := mustRoute(t, router.Config{DedupeKey: template, OrderKey: template})
		if route.HasDedupeKey() != (template != "") {
			t.Errorf("%q: HasDedupeKey is wrong", template)
		}
		for _, keyOf := range []func(router.Event) (string, bool){route.DedupeKey, route.OrderKey} {
			if got, ok := keyOf(e); got != want || ok != (want != "") {
				t.Errorf("%q: got %.80q, %v; want %.80q", template, got, ok, want)
			}
		}
	}
}

func TestKeysAreCheckedAtLoad(t *testing.T) {
	t.Parallel()
	for _, template := range []string{"a b", "a[0]", "{a", "{a}-{b c}", "{{a}}", "{}"} {
		wantLoadError(t, router.Config{DedupeKey: template}, "dedupe_key", "is not a key")
	}
	wantLoadError(t, router.Config{OrderKey: "{a:10}"}, "order_key", "never cut")
}

func TestDifferentValuesNeverShareAKey(t *testing.T) {
	t.Parallel()
	values := []string{`1`, `11`, `1.1`, `-1`, `true`, `"true"`, `[1]`, `"[1]"`, `["|"]`, `{"1":1}`}
	for _, a := range []string{"", "1", "a", "|", `\`, `"`, ".", "é"} {
		for _, b := range []string{"", "1", "|", `\`} {
			values = append(values, jsontest.Encode(a+b), jsontest.Encode(a+b+a))
		}
	}
	for _, separator := range []string{"", "|", `\`, ".", "1", "11", `"`, "é", "a|"} {
		route := mustRoute(t, router.Config{DedupeKey: "{0}" + separator + "{1}"})
		seen := map[string]string{}
		for _, a := range values {
			for _, b := range values {
				pair := "[" + a + "," + b + "]"
				key, ok := route.DedupeKey(event(pair))
				if earlier, taken := seen[key]; ok && taken && earlier != pair {
					t.Fatalf("with %q between them, %s and %s both give %s", separator, earlier, pair, key)
				}
				seen[key] = pair
			}
		}
		if len(seen) < len(values) {
			t.Errorf("with %q between them, the values gave only %d keys", separator, len(seen))
		}
	}
}
