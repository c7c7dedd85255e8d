package sender_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hookline/hookline/ingress/sender"
)

func TestEventTypeAndID(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind               string
		header             http.Header
		payload, event, id string
	}{
		{"generic", headers("X-Request-ID", "r"), `{"event_type":"a","type":"b"}`, "a", "r"},
		{"generic", headers("X-Request-ID", "r", "Idempotency-Key", "i"), `{"type":"b"}`, "b", "i"},
		{"generic", headers("X-GitHub-Delivery", "g", "webhook-id", "w"), `[{"type":"b"}]`, "unknown", "w"},
		{"github", headers("X-GitHub-Event", "issues", "X-GitHub-Delivery", "g", "X-Request-ID", "r"), `{"action":"opened"}`, "issues", "g"},
		{"gitlab", headers("X-Gitlab-Event", "Job Hook", "Idempotency-Key", "i", "X-Gitlab-Event-UUID", "u"), `{"object_kind":"build"}`, "build", "i"},
		{"gitea", headers("X-Forgejo-Event", "push", "X-Forgejo-Delivery", "f"), `{}`, "push", "f"},
		{"bitbucket", headers("X-Event-Key", "repo:push", "X-Request-UUID", "u"), `{}`, "repo:push", "u"},
		{"jira", headers("X-Atlassian-Webhook-Identifier", "7"), `{"webhookEvent":"comment_created"}`, "comment_created", "7"},
		{"linear", headers("Linear-Delivery", "l"), `{"type":"Issue","action":"create"}`, "Issue", "l"},
		{"stripe", nil, `{"data":{"id":"ch_1"},"id":"evt_1","type":"charge.failed"}`, "charge.failed", "evt_1"},
		{"stripe", nil, `{"id":12345678901234567890123,"type":{}}`, "unknown", "12345678901234567890123"},
		{"shopify", headers("X-Shopify-Topic", "orders/create", "X-Shopify-Webhook-Id", "s"), `{}`, "orders/create", "s"},
		{"slack", nil, `{"type":"event_callback","event_id":"Ev1","event":{"type":"app_mention"}}`, "app_mention", "Ev1"},
		{"slack", nil, `{"command":"/triage","trigger_id":"1.2"}`, "/triage", "1.2"},
		{"pagerduty", headers("X-Webhook-Id", "w"), `{"event":{"id":"e","event_type":"incident.triggered"}}`, "incident.triggered", "w"},
		{"pagerduty", nil, `{"event":{"id":"e"}}`, "unknown", "e"},
		{"bearer", headers("X-Request-ID", "r"), `{"heartbeat":{"status":0}}`, "down", "r"},
		{"basic", headers("X-Request-ID", "r"), `{"heartbeat":null}`, "unknown", "r"},
		{"cloudevents", headers("ce-id", `"a\"b"`, "ce-type", "Euro%20%E2%82%AC%20%F0%9F%98%80"), `{"id":"data"}`, "Euro € 😀", `a"b`},
		{"cloudevents", nil, `{"specversion":"1.0","id":"1","type":"t"}`, "t", "1"},
	} {
		kind := newKind(t, c.kind, nil)
		event, identity := kind.EventType(c.header, []byte(c.payload)), kind.Identify(c.header, []byte(c.payload))
		if want := (sender.Identity{DeliveryID: c.id, Key: c.id, Window: sender.IDWindow}); event != c.event || identity != want {
			t.Errorf("%s %s: got %q and %+v, want %q and %+v", c.kind, c.payload, event, identity, c.event, want)
		}
	}
}

func TestGenericWithoutAnIDIsAlwaysNew(t *testing.T) {
	t.Parallel()
	kind := newKind(t, "generic", nil)
	first, second := kind.Identify(nil, []byte(body)), kind.Identify(headers("X-Request-ID", ""), []byte(body))
	if first.Key != "" || second.Key != "" || first.DeliveryID == "" || first.DeliveryID == second.DeliveryID {
		t.Errorf("got %+v and %+v", first, second)
	}
}

func TestSentryIsKnownByItsContent(t *testing.T) {
	t.Parallel()
	identify := func(resource, requestID, payload string) sender.Identity {
		return newKind(t, "sentry", nil).Identify(headers("Sentry-Hook-Resource", resource, "Request-ID", requestID), []byte(payload))
	}
	first := identify("issue", "1", body)
	if first != identify("issue", "2", body) || first.Window != sender.ContentWindow {
		t.Errorf("a repeat of %+v is not a duplicate for minutes", first)
	}
	if first == identify("error", "1", body) || first == identify("issue", "1", `{"n":2}`) {
		t.Error("different events are merged")
	}
}

func TestCloudEventIDsAreUniqueWithinTheirSource(t *testing.T) {
	t.Parallel()
	kind := newKind(t, "cloudevents", nil)
	binary := kind.Identify(headers("ce-id", "1", "ce-source", "%2Fa"), []byte(`{}`))
	if structured := kind.Identify(nil, []byte(`{"id":"1","source":"/a"}`)); structured != binary {
		t.Errorf("the modes disagree: %+v and %+v", binary, structured)
	}
	if kind.Identify(nil, []byte(`{"id":"1","source":"/b"}`)).Key == binary.Key {
		t.Error("two sources are merged")
	}
}

func TestCloudEventHeaders(t *testing.T) {
	t.Parallel()
	kind := newKind(t, "cloudevents", nil)
	if err := kind.CheckHeader(headers("Content-Type", "Application/CloudEvents-Batch+json")); !errors.Is(err, sender.ErrBatch) {
		t.Errorf("a batch: got %v", err)
	}
	if err := kind.CheckHeader(kind.Headers([]byte(`{"specversion":"1.0"}`), "")); err != nil {
		t.Errorf("structured mode: got %v", err)
	}
	for _, id := range []string{"", "%C0%A0", "%zz"} {
		if err := kind.CheckHeader(headers("ce-id", id, "ce-source", "s", "ce-type", "t")); err == nil || !strings.Contains(err.Error(), "Ce-Id") {
			t.Errorf("the id %q: got %v", id, err)
		}
	}
}

func TestAlertIdentity(t *testing.T) {
	t.Parallel()
	alert := func(instance string) string {
		return fmt.Sprintf(`{"status":"firing","labels":{"alertname":"Disk","instance":%q},"annotations":{"value":"93%%"},`+
			`"startsAt":"2026-03-01T10:00:00Z","endsAt":"0001-01-01T00:00:00Z","generatorURL":"http://prom-0"}`, instance)
	}
	a, b := alert("a"), alert("b")
	original := `{"receiver":"hookline","status":"firing","groupKey":"{}:{}","externalURL":"http://am-0","alerts":[` + a + "," + b + `]}`

	for _, name := range []string{"alertmanager", "grafana"} {
		kind := newKind(t, name, nil)
		first := kind.Identify(nil, []byte(original))
		// Replicas of two releases must agree on it during an upgrade.
		if first.Key != "3f054023f3c87c4f37aea15d7b393ded" {
			t.Errorf("%s: the key has changed to %s", name, first.Key)
		}
		if first.Window != sender.ContentWindow {
			t.Errorf("%s: the window is %s, so a reminder would be dropped", name, first.Window)
		}
		for _, c := range []struct {
			what, from, to string
			duplicate      bool
		}{
			{"another peer", "am-0", "am-1", true},
			{"another Prometheus", "prom-0", "prom-1", true},
			{"another order", a + "," + b, b + "," + a, true},
			{"another order of labels", `"alertname":"Disk","instance":"a"`, `"instance":"a", "alertname":"Disk"`, true},
			{"a slightly later start", "10:00:00Z", "10:00:00.317Z", true},
			{"a quick re-fire", "10:00:00Z", "10:00:02Z", false},
			{"a slightly earlier start, in another zone", "10:00:00Z", "10:59:59.8+01:00", true},
			{"another end", "0001-01-01T00:00:00Z", "2026-03-01T10:04:00Z", true},
			{"another reading", "93%", "94%", true},
			{"a resolve", "firing", "resolved", false},
			{"one alert resolved", a, strings.Replace(a, "firing", "resolved", 1), false},
			{"a re-fire", "10:00:00Z", "10:00:10Z", false},
			{"another instance", `"instance":"b"`, `"instance":"c"`, false},
			{"one more alert", b, b + "," + alert("c"), false},
			{"another group", "{}:{}", "{}:{team}", false},
			{"a label cut elsewhere", `"instance":"a"`, `"instancea":""`, false},
		} {
			other := kind.Identify(nil, []byte(strings.ReplaceAll(original, c.from, c.to)))
			if !strings.Contains(original, c.from) || (other.Key == first.Key) != c.duplicate {
				t.Errorf("%s, %s: want duplicate to be %t", name, c.what, c.duplicate)
			}
		}
		for _, template := range []string{`{"text":"%d"}`, `{"alerts":[{"name":"%d"}]}`, `{"alerts":"%d firing"}`} {
			if kind.Identify(nil, fmt.Appendf(nil, template, 1)) == kind.Identify(nil, fmt.Appendf(nil, template, 2)) {
				t.Errorf("%s: different bodies of the custom template %s are merged", name, template)
			}
		}
	}
}

func TestLoneSurrogatesStayApart(t *testing.T) {
	t.Parallel()
	kind := newKind(t, "stripe", nil)
	if kind.Identify(nil, []byte(`{"id":"\ud800"}`)) == kind.Identify(nil, []byte(`{"id":"\ud801"}`)) {
		t.Error("two ids are merged")
	}
}
