package payload_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/hookline/hookline/router/internal/jsontest"
	"github.com/hookline/hookline/router/payload"
)

const (
	asJSON      = "application/json"
	asForm      = "application/x-www-form-urlencoded"
	asMultipart = "multipart/form-data; boundary=B"
)

func TestMain(m *testing.M) { jsontest.Main(m) }

// parts builds a multipart body from names and values. A name such as "a@b.png" is a file.
func parts(pairs ...string) string {
	var body strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		disposition := fmt.Sprintf("form-data; name=%q", pairs[i])
		if name, file, ok := strings.Cut(pairs[i], "@"); ok {
			disposition = multipart.FileContentDisposition(name, file) + "\r\nContent-Type: image/png"
		}
		fmt.Fprintf(&body, "--B\r\nContent-Disposition: %s\r\n\r\n%s\r\n", disposition, pairs[i+1])
	}
	return body.String() + "--B--\r\n"
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func manyKeys(count int) string {
	var members strings.Builder
	for i := range count {
		fmt.Fprintf(&members, `"k%d":0,`, i)
	}
	return members.String()
}

var accepted = []struct{ name, contentType, body, want string }{
	{"object", asJSON, ` {"b": 1.0, "a": 2} `, ` {"b": 1.0, "a": 2} `},
	{"number", "", `12345678901234567890123`, `12345678901234567890123`},
	{"string that holds a form", asForm, `"a=b"`, `"a=b"`},
	{"null", asForm, `null`, `null`},
	{"empty", asJSON, ``, `{}`},
	{"blank", asForm, "\uFEFF \r\n", `{}`},
	{"BOM", asJSON, "\uFEFF[1]", `[1]`},
	{"UTF-16 with a BOM", asJSON, "\xff\xfe[\x00\"\x00\xe9\x00\"\x00]\x00", `["é"]`},
	{"UTF-16 by charset", asJSON + "; charset=UTF-16BE", "\x00[\x001\x00]", `[1]`},
	{"Latin-1", asJSON + `; charset="ISO-8859-1"`, "[\"caf\xe9\"]", `["café"]`},
	{"UTF-8 by charset", "Application/CloudEvents+JSON;charset=utf8", `["é"]`, `["é"]`},
	{"malformed Content-Type", "json;;=", `[1]`, `[1]`},
	{"curl -d", asForm, `{"q":"a=b&c=%"}`, `{"q":"a=b&c=%"}`},
	{"JSON called multipart", asMultipart, `{"a":1}`, `{"a":1}`},
	{"deepest", asJSON, nested(payload.MaxDepth), nested(payload.MaxDepth)},
	{"brackets in a string", asJSON, `"\"` + strings.Repeat("[", 999) + `"`, `"\"` + strings.Repeat("[", 999) + `"`},
	{"repeated key", asJSON, `{"a":{"x":1,"x":2}, "b":1e9, "a" :[{"y":1,"y":2}]}`, `{"b":1e9,"a":[{"y":2}]}`},
	{"repeated key, escaped", asJSON, `{"a":1,"\u0061":2}`, `{"a":2}`},
	{"repeated key among many", asJSON, `{"a":1,` + manyKeys(2000) + `"a":2}`, `{` + manyKeys(2000) + `"a":2}`},
	{"half a surrogate pair", asJSON, `["cut \ud83d"]`, "[\"cut \uFFFD\"]"},
	{"whole surrogate pair", asJSON, `["\uD83D\uDE00"]`, `["\uD83D\uDE00"]`},
	{"GitHub form", asForm, "payload=" + url.QueryEscape(`{"a": "x y+&é"}`), `{"a": "x y+&é"}`},
	{"form", asForm, "z=1&a=x+y&z=2&blank=&flag&&k%5B0%5D=%22\n", `{"z":["1","2"],"a":"x y","blank":"","flag":"","k[0]":"\""}`},
	{"form without a type", "", "a=1", `{"a":"1"}`},
	{"form in Latin-1", asForm + "; charset=latin1", "caf%E9=%FC", `{"café":"ü"}`},
	{"payload that is text", asForm, "payload=hello", `{"payload":"hello"}`},
	{"payload among fields", asForm, "payload=%7B%7D&id=1", `{"payload":"{}","id":"1"}`},
	{"Uptime Kuma", asMultipart, parts("data", `{"heartbeat":null}`), `{"heartbeat":null}`},
	{
		"multipart with a file", asMultipart, parts("a", "é\r\n", "shot@s.png", "\x89PNG"),
		`{"a":"é\r\n","shot":{"filename":"s.png","content_type":"image/png","size":4}}`,
	},
}

func TestParseAccepts(t *testing.T) {
	t.Parallel()
	for _, c := range accepted {
		if got, err := payload.Parse(c.contentType, []byte(c.body)); err != nil || string(got) != c.want {
			t.Errorf("%s: got %.200q, %v; want %.200q", c.name, got, err, c.want)
		}
	}
}

var refused = []struct{ name, contentType, body, want string }{
	{"position", asJSON, "{\n  \"é\": x}", "line 2, column 8 (byte offset 10): invalid character 'x' at start of value"},
	{"cut short", asJSON, `{"MARK":"MARK`, "column 14 (byte offset 13): it ends too early"},
	{"trailing comma", asJSON, `{"MARK":1,}`, "(byte offset 10): invalid character '}'"},
	{"second value", asJSON, `{} "MARK"`, "(byte offset 3): invalid character '\"' after top-level value"},
	{"bad escape", asJSON, `["\uMARK"]`, "(byte offset 2): invalid escape sequence in string"},
	{"newline in a string", asJSON, "[\"MARK\nMARK\"]", `(byte offset 6): invalid character '\n' in string`},
	{"NaN", asJSON, `[NaN]`, "(byte offset 1): invalid character 'N'"},
	{"invalid UTF-8", asJSON + "; charset=utf-8", "[\"MARK\xe9\"]", "(byte offset 6): invalid UTF-8"},
	{"invalid UTF-8 after a BOM", asJSON, "\uFEFF[\"\xe9\"]", "(byte offset 2): invalid UTF-8"},
	{"unknown charset", asJSON + "; charset=klingon", `{}`, `unknown charset "klingon"`},
	{"too deep", asJSON, nested(payload.MaxDepth + 1), "(byte offset 128): objects and lists nest more than 128 deep"},
	{"too deep in a form", asForm, "payload=" + strings.Repeat("%5B", 200), "nest more than 128 deep"},
	{"broken JSON by curl -d", asForm, `{"MARK":"b=c&d=e"`, "it ends too early"},
	{"JSON without its brace", asForm, `"MARK":"b=c"}`, "invalid JSON at line 1, column 7"},
	{"JSON in the shell's quotes", asForm, `'{MARK:b=c}'`, "invalid JSON at line 1, column 1"},
	{"JSON with nothing quoted", asForm, `MARK:b=c}`, "invalid JSON at line 1, column 1"},
	{"form called JSON", asJSON, `MARK=1`, "invalid JSON at line 1, column 1"},
	{"text", "text/plain", `MARK is down`, "invalid JSON at line 1, column 1"},
	{"XML", "text/xml", `<a MARK="1"/>`, "invalid character '<'"},
	{"broken JSON in a form", asForm, `payload=%7B%22MARK`, "form field payload: invalid JSON at line 1, column 7"},
	{"broken JSON in a part", asMultipart, parts("data", `{"MARK"}`), "form field data: invalid JSON"},
	{"bad percent", asForm, `a=1&MARK=100%MARK`, "field 2 has a % without two hex digits"},
	{"form not in UTF-8", asForm, `MARK=%E9`, "field 1 has invalid UTF-8"},
	{"too many fields", asForm, strings.Repeat("a=&", payload.MaxFields+1), "more than 10000 fields"},
	{"too many parts", asMultipart, parts(strings.Fields(strings.Repeat("a b ", payload.MaxFields+1))...), "more than 10000 fields"},
	{"no boundary", "multipart/form-data", parts("MARK", "MARK"), "invalid multipart form"},
	{"bad part header", asMultipart, "--B\r\nMARK\r\n\r\n\r\n--B--", "invalid multipart form"},
}

func TestParseRefusesWithoutQuotingTheBody(t *testing.T) {
	t.Parallel()
	for _, c := range refused {
		_, err := payload.Parse(c.contentType, []byte(c.body))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "MA") {
			t.Errorf("%s: got %v, want %q and none of the body", c.name, err, c.want)
		}
	}
}

func TestMultipartCutAnywhereIsRefused(t *testing.T) {
	t.Parallel()
	body := strings.TrimSpace(parts("a", "1", "b", "2"))
	for end := 1; end < len(body); end++ {
		if got, err := payload.Parse(asMultipart, []byte(body[:end])); err == nil {
			t.Errorf("%q gave %s", body[:end], got)
		}
	}
}

// checkParse holds Parse to its promises, with the standard library as the judge of JSON.
func checkParse(t rapid.TB, contentType string, body []byte) {
	t.Helper()
	before := bytes.Clone(body)
	got, err := payload.Parse(contentType, body)
	if !bytes.Equal(body, before) {
		t.Fatalf("the body was changed to %q", body)
	}
	if err == nil && !jsontext.Value(got).IsValid() {
		t.Fatalf("%q gave %q, which is not strict JSON", body, got)
	}
	if strings.Contains(contentType, ";") || !utf8.Valid(body) || bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) > payload.MaxDepth {
		return
	}
	switch {
	case jsontext.Value(body).IsValid():
		if err != nil || &got[0] != &body[0] || len(got) != len(body) {
			t.Fatalf("clean JSON %q was refused or copied: %v", body, err)
		}
	case json.Valid(body):
		if err != nil || jsontest.Canonical(got) != jsontest.Canonical(body) {
			t.Fatalf("%q gave %q, %v", body, got, err)
		}
	case bytes.IndexAny(body, "{[") == 0:
		if syntax, ok := errors.AsType[*payload.SyntaxError](err); !ok || syntax.Offset > len(body) {
			t.Fatalf("broken JSON %q gave %q, %v", body, got, err)
		}
	}
}

func TestParseAgreesWithTheStandardLibrary(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		contentType := rapid.SampledFrom([]string{asJSON, asForm, ""}).Draw(t, "type")
		body := jsontest.Document().Draw(t, "body")
		checkParse(t, contentType, body)

		at := rapid.IntRange(0, len(body)-1).Draw(t, "at")
		checkParse(t, contentType, body[:at])
		body[at] = rapid.SampledFrom([]byte("{}[]\":,\\=&0e\x00\xff")).Draw(t, "damage")
		checkParse(t, contentType, body)
	})
}

func TestEnvelopesChangeNothing(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		document := string(jsontest.Document().Draw(t, "document"))
		for contentType, body := range map[string]string{
			asJSON:      "\uFEFF" + document,
			asForm:      url.Values{"payload": {document}}.Encode(),
			asMultipart: parts("data", document),
		} {
			got, err := payload.Parse(contentType, []byte(body))
			if err != nil || jsontest.Canonical(got) != jsontest.Canonical([]byte(document)) {
				t.Fatalf("%s gave %s, %v", contentType, got, err)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, c := range slices.Concat(accepted, refused) {
		if len(c.body) < 1000 {
			f.Add(c.contentType, []byte(c.body))
		}
	}
	f.Fuzz(func(t *testing.T, contentType string, body []byte) {
		checkParse(t, contentType, body)
		checkParse(t, asJSON, body)
	})
}

// BenchmarkAwkward shows that no shape of body costs much more than its size.
func BenchmarkAwkward(b *testing.B) {
	const size = 1 << 20
	for name, body := range map[string]string{
		"TooDeep":      strings.Repeat("[", size),
		"Escapes":      `"` + strings.Repeat(`\"`, size/2) + `"`,
		"ManyKeys":     `{` + manyKeys(size/11) + `"a":0}`,
		"RepeatedKeys": `{` + strings.Repeat(`"a":0,`, size/6) + `"a":0}`,
		"Form":         "payload=" + url.QueryEscape(`[`+strings.Repeat(`"a b",`, size/12)+`0]`),
	} {
		b.Run(name, func(b *testing.B) {
			raw := []byte(body)
			b.SetBytes(int64(len(raw)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := payload.Parse("", raw); (err != nil) != (name == "TooDeep") {
					b.Fatal(err)
				}
			}
		})
	}
}
