package target

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hookline/hookline/internal/fault"
	"github.com/hookline/hookline/internal/fault/faulttest"
	"github.com/hookline/hookline/internal/secret"
	"github.com/hookline/hookline/internal/setting"
)

func openHTTP(t *testing.T, options HTTPOptions, receiver http.HandlerFunc) *Target {
	t.Helper()
	server := httptest.NewServer(receiver)
	t.Cleanup(server.Close)
	options.URL = secret.New(server.URL)
	return open(t, Config{Type: "http", options: &options})
}

// posted returns the request that message becomes.
func posted(t *testing.T, options HTTPOptions, message Message) (header http.Header, body string) {
	t.Helper()
	seen := make(chan struct{})
	reply, err := openHTTP(t, options, func(_ http.ResponseWriter, r *http.Request) {
		defer close(seen)
		read, _ := io.ReadAll(r.Body)
		header, body = r.Header, string(read)
	}).Send(t.Context(), message)
	if err != nil || reply != "200 OK" {
		t.Fatalf("got %q, %v", reply, err)
	}
	<-seen
	return header, body
}

func TestHTTPIsSignedAsStandardWebhooks(t *testing.T) {
	t.Parallel()
	key := []byte("0123456789abcdef0123456789abcdef")
	before := time.Now().Unix()
	header, body := posted(t, HTTPOptions{Secret: secret.New("whsec_" + base64.StdEncoding.EncodeToString(key))}, sample)

	if body != `{"route":"triage","event":"ticket","delivery_id":"d-1","text":"restart db1"}` {
		t.Errorf("got %s", body)
	}
	timestamp := header.Get("Webhook-Timestamp")
	if at, _ := strconv.ParseInt(timestamp, 10, 64); at < before || at > time.Now().Unix() {
		t.Errorf("got the timestamp %q", timestamp)
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("msg_1." + timestamp + "." + body))
	if got := header.Get("Webhook-Signature"); got != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
		t.Errorf("got the signature %q", got)
	}
}

func TestHTTPWithoutASecretHasHeadersButNoSignature(t *testing.T) {
	t.Parallel()
	header, _ := posted(t, HTTPOptions{Headers: map[string]secret.Value{"x-api-key": secret.New("k")}}, sample)
	for name, want := range map[string]string{
		"X-Api-Key": "k", "Content-Type": "application/json", "User-Agent": "hookline", "Webhook-Id": "msg_1", "Webhook-Signature": "",
	} {
		if got := header.Get(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestHTTPCarriesOutputAsJSON(t *testing.T) {
	t.Parallel()
	if _, body := posted(t, HTTPOptions{}, Message{Output: []byte(`{"n":1.50}`)}); !strings.HasSuffix(body, `"output":{"n":1.50}}`) {
		t.Errorf("got %s", body)
	}
	_, err := openHTTP(t, HTTPOptions{}, http.NotFound).Send(t.Context(), Message{Output: []byte("{")})
	faulttest.Want(t, err, fault.Permanent, fault.Corrupt)
}

func TestHTTPSuccessNeedsOnlyItsStatus(t *testing.T) {
	t.Parallel()
	reply, err := openHTTP(t, HTTPOptions{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		w.WriteHeader(http.StatusAccepted)
	}).Send(t.Context(), sample)
	if err != nil || reply != "202 Accepted" {
		t.Errorf("got %q, %v", reply, err)
	}
}

func TestHTTPTimeoutHolds(t *testing.T) {
	t.Parallel()
	_, err := openHTTP(t, HTTPOptions{Timeout: setting.Duration(20 * time.Millisecond)}, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}).Send(t.Context(), sample)
	faulttest.Want(t, err, fault.Hold, fault.Unavailable, "within 20ms")
}
