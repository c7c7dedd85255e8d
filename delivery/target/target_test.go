package target

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/hookline/hookline/internal/outbound"
	"github.com/hookline/hookline/internal/secret"
	"github.com/hookline/hookline/internal/setting"
)

func TestBadConfigNamesItsKey(t *testing.T) {
	t.Parallel()
	url, token := secret.New("http://127.0.0.1/MARKER"), secret.New(marker)
	web := func(o HTTPOptions) Config { return Config{Type: "http", options: &o} }
	headers := func(given map[string]secret.Value) Config { return web(HTTPOptions{URL: url, Headers: given}) }
	for want, cfg := range map[string]Config{
		"type: is missing; use one of: http, log": {},
		`type: "pigeon" is not a kind of target`:  {Type: "pigeon"},
		"concurrency: 0 would send nothing":       {Type: "log", Concurrency: new(0)},
		"url: is missing":                         {Type: "http"},
		"url: must begin with https://":           web(HTTPOptions{URL: token}),
		"secret: ":                                web(HTTPOptions{URL: url, Secret: secret.New("whsec_MARKER!")}),
		"headers.X Key: is not a header name":     headers(map[string]secret.Value{"X Key": token}),
		"headers.webhook-id: is set by hookline":  headers(map[string]secret.Value{"webhook-id": token}),
		"headers.x-key: is given twice":           headers(map[string]secret.Value{"X-Key": token, "x-key": token}),
		"headers.X-Key: holds a line break":       headers(map[string]secret.Value{"X-Key": secret.New("MARKER\n")}),
	} {
		_, err := New("bad", cfg, outbound.New())
		if _, ok := errors.AsType[*setting.Error](err); !ok || !strings.HasPrefix(err.Error(), want) ||
			strings.Contains(err.Error(), marker) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSlots(t *testing.T) {
	t.Parallel()
	if unset, set := LogConfig().Slots(), (Config{Concurrency: new(3)}).Slots(); unset != 16 || set != 3 {
		t.Errorf("got %d and %d", unset, set)
	}
}

func TestLogWritesOneLineAtInfo(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	ctx := zerolog.New(&log).With().Str("route", "triage").Logger().WithContext(t.Context())

	if _, err := open(t, LogConfig()).Send(ctx, Message{Text: "a\nb", Output: []byte("[\n1]")}); err != nil {
		t.Fatal(err)
	}
	const want = `{"level":"info","route":"triage","text":"a\nb","output":"[\n1]","message":"result"}` + "\n"
	if log.String() != want {
		t.Errorf("got %s", &log)
	}
}
