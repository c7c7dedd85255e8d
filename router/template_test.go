package router_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/hookline/hookline/router"
	"github.com/hookline/hookline/router/internal/jsontest"
	"github.com/hookline/hookline/router/payload"
)

func render(t rapid.TB, template string, e router.Event) router.Rendered {
	t.Helper()
	return mustRoute(t, router.Config{Prompt: template}).Prompt(e)
}

const templatePayload = `{"s":"a\n\"é😀\"","loop":"{s}","big":123456789012345678901234567890,"f":1.50e3,"t":true,"nil":null,
	"event_type":"body","x-y":{"größe":1},"k8s.io/app":"db","a b":2,"list":[{"id":7},[]],"map":{"z":"<\u00e9>","a":1.0,"e":{}}}`

var templateCases = []struct{ template, want, unresolved string }{
	{"{s}", "a\n\"é😀\"", ""},
	{"{loop}{loop}", "{s}{s}", ""},
	{"{big} {f} {t} {nil}", "123456789012345678901234567890 1.50e3 true null", ""},
	{"{event_type}", "ping", ""},
	{`{x-y.größe} {k8s\.io/app} {a\ b} {list.0.id} {list.1}`, "1 db 2 7 []", ""},
	{"{map}", "{\n  \"z\": \"<é>\",\n  \"a\": 1.0,\n  \"e\": {}\n}", ""},
	{"{no} {nil.a} {no} {list.2} {s.0:5}", "{no} {nil.a} {no} {list.2} {s.0:5}", "{no} {nil.a} {list.2} {s.0:5}"},
	{`{"t": {t}, "o":{"n":1}} {} { t } {t.} {...} {\"t\"} {{t}} {t`, `{"t": true, "o":{"n":1}} {} { t } {t.} {...} {\"t\"} {true} {t`, ""},
	{"{s:5}|{s:6}", "a\n\"é😀… [cut after 5 characters]|a\n\"é😀\"", ""},
	{"{__raw__:7}", "{\n  \"s\"… [cut after 7 characters]", ""},
	{"{big:3} {t:1}", "123456789012345678901234567890 true", ""},
}

func TestRender(t *testing.T) {
	t.Parallel()
	for _, c := range templateCases {
		got := render(t, c.template, event(templatePayload))
		if got.Text != c.want || strings.Join(got.Unresolved, " ") != c.unresolved {
			t.Errorf("%s: got %q, want %q with %q unresolved", c.template, got, c.want, c.unresolved)
		}
	}
	wantLoadError(t, router.Config{Prompt: "{a:0}"}, "prompt", "{a:2000}")
	wantLoadError(t, router.Config{Prompt: "{a:99999999999999999999}"}, "prompt", "no usable limit")
}

func TestDefaultPrompt(t *testing.T) {
	t.Parallel()
	for body, shown := range map[string]string{`{"a":[1]} `: "{\n  \"a\": [\n    1\n  ]\n}", ` 5`: `5`, `"a\n"`: `"a\n"`} {
		want := "Webhook event 'ping' on route 'test':\n\n```json\n" + shown + "\n```"
		if got := render(t, "", event(body)); got.Text != want || got.Unresolved != nil {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDefaultLimits(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("é", router.StringLimit)
	wide := strings.Repeat("[", 100) + strings.Repeat("0,", 50_000) + "0" + strings.Repeat("]", 100)
	e := event(`{"fits":"` + long + `","over":"` + long + `x","wide":` + wide + `}`)
	if render(t, "{fits}", e).Text != long {
		t.Error("a string at the limit was cut")
	}
	for template, limit := range map[string]int{"{over}": router.StringLimit, "{wide}": router.JSONLimit, "{__raw__}": router.JSONLimit, "{wide:200000}": 200_000} {
		shown, marked := strings.CutSuffix(render(t, template, e).Text, fmt.Sprintf("… [cut after %d characters]", limit))
		if count := utf8.RuneCountInString(shown); !marked || count != limit {
			t.Errorf("%s: got %d characters, marked = %v", template, count, marked)
		}
	}
}

func TestWrapSeesEachValueAndNothingElse(t *testing.T) {
	t.Parallel()
	route := mustRoute(t, router.Config{Prompt: "Read {a:2} of {event_type}, {no}."})
	got := route.WrappedPrompt(event(`{"a":"xyz"}`), func(placeholder, value string) string { return "<" + placeholder + value + ">" })
	if want := "Read <{a:2}xy… [cut after 2 characters]> of <{event_type}ping>, {no}."; got.Text != want {
		t.Errorf("got %q, want %q", got.Text, want)
	}
}

func TestRenderAgreesWithADecodedPayload(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		e := parsed(t)
		keys, value, found := drawPath(t, jsontest.Decode(e.Payload))
		placeholder := "{" + dotted(keys) + "}"
		got := render(t, placeholder, e)
		text, isString := value.(string)
		switch {
		case !found:
			if got.Text != placeholder || !slices.Equal(got.Unresolved, []string{placeholder}) {
				t.Fatalf("got %q", got)
			}
		case got.Unresolved != nil, isString && got.Text != text, !isString && jsontest.Canonical([]byte(got.Text)) != jsontest.Encode(value):
			t.Fatalf("got %q, want %v", got, value)
		}
	})
}

func TestACutIsAMarkedPrefix(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		e := parsed(t)
		whole := []rune(render(t, "{__raw__}", e).Text)
		limit := rapid.IntRange(1, len(whole)+1).Draw(t, "limit")
		want := string(whole)
		if limit < len(whole) {
			want = fmt.Sprintf("%s… [cut after %d characters]", string(whole[:limit]), limit)
		}
		if got := render(t, fmt.Sprintf("{__raw__:%d}", limit), e).Text; got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func FuzzTemplate(f *testing.F) {
	for _, c := range templateCases {
		f.Add(c.template, []byte(templatePayload))
	}
	f.Fuzz(func(t *testing.T, text string, body []byte) {
		template, loadErr := router.ParseTemplate(text)
		clean, err := payload.Parse("", body)
		if loadErr != nil || err != nil {
			return
		}
		e := router.Event{Type: "\xff", Payload: clean}
		if got := template.Render(e, nil).Text; utf8.ValidString(text) && !utf8.ValidString(got) {
			t.Fatalf("%q is not UTF-8", got)
		}
		if got := template.Render(e, func(placeholder, _ string) string { return placeholder }).Text; got != text {
			t.Fatalf("the text around the placeholders became %q", got)
		}
	})
}
