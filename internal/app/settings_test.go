package app

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

func TestABadSettingIsNamedWithTheNextStep(t *testing.T) {
	t.Parallel()
	for entry, want := range map[string]string{
		"HOOKLINE_LOG_LEVEL=loud":                    `: "loud" is not a log level; use debug, info, warn or error`,
		"HOOKLINE_LOG_FORMAT=xml":                    `: "xml" is not a log format; use json or text`,
		"HOOKLINE_NATS_ALLOW_NO_FSYNC=yes":           `: "yes" is not true or false`,
		"HOOKLINE_NATS_REPLICAS=-1":                  `: "-1" is not a whole number up to 255`,
		"HOOKLINE_STORE_BYTES=much":                  `: "much" is not a positive size; write it as 1048576, 512KiB or 10GB`,
		"HOOKLINE_WEBHOOK_ADDR=8644":                 `: "8644" is not a host and port, such as 127.0.0.1:8644 or :8644`,
		"WEBHOOK_SECRET=short\r":                     " begins or ends with a space or a line break; remove it",
		"HOOKLINE_ADMIN_TOKEN=short":                 " has fewer than 16 characters; make one with `openssl rand -hex 32`",
		"HOOKLINE_SECRET_KEY=0123456789abcdef0123\n": " begins or ends with a space or a line break; remove it",
	} {
		name, _, _ := strings.Cut(entry, "=")
		if _, err := ReadSettings([]string{entry}); err == nil || err.Error() != name+want {
			t.Errorf("%q gave %v, want %s", entry, err, name+want)
		}
	}
}

func TestTheWebhookAddressGivesItsURLAndItsReach(t *testing.T) {
	t.Parallel()
	for entry, want := range map[string]struct {
		base     string
		loopback bool
	}{
		"HOOKLINE_WEBHOOK_ADDR=":                      {"http://127.0.0.1:8644", true},
		"HOOKLINE_WEBHOOK_ADDR=[::1]:80":              {"http://[::1]:80", true},
		"HOOKLINE_WEBHOOK_ADDR=localhost:80":          {"http://localhost:80", true},
		"HOOKLINE_WEBHOOK_ADDR=:80":                   {"http://127.0.0.1:80", false},
		"HOOKLINE_WEBHOOK_ADDR=0.0.0.0:80":            {"http://127.0.0.1:80", false},
		"HOOKLINE_WEBHOOK_TLS_CERT=tls.crt":           {"https://127.0.0.1:8644", true},
		"HOOKLINE_WEBHOOK_URL=https://hooks.invalid/": {"https://hooks.invalid", true},
	} {
		s, err := ReadSettings([]string{entry})
		if url, loopback := s.RouteURL("a"), s.ConfigOptions(Roles{}, nil).Loopback; err != nil || url != want.base+"/webhooks/a" || loopback != want.loopback {
			t.Errorf("%q gave %s, %t and %v; want %+v", entry, url, loopback, err, want)
		}
	}
}

func TestTheManualListsEverySetting(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Settings]()) {
		row := "`" + field.Tag.Get("env") + "`"
		if preset := field.Tag.Get("envDefault"); preset != "" {
			row += " | `" + preset + "`"
		}
		if field.Tag.Get("env") != "" && !strings.Contains(string(manual), row) {
			t.Errorf("docs/settings.md lacks %s", row)
		}
	}
}
