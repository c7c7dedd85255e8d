package sender_test

import (
	"cmp"
	"iter"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hookline/hookline/ingress/sender"
)

type vector struct {
	// kinds is a list, parted by spaces.
	kinds, secret, body string
	custom              *sender.HMAC
	unix                int64
	header              http.Header
}

// The vectors that the senders publish, in their docs or their libraries' tests.
func TestPublishedVectors(t *testing.T) {
	t.Parallel()
	const everybody = "It's a Secret to Everybody"
	standard := func(brand string) vector {
		return vector{
			kinds: "generic gitlab any", secret: "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", body: `{"test": 2432232314}`, unix: 1614265330,
			header: headers(brand+"-id", "msg_p5jXN8AQM9LWM0D4loKWxJek", brand+"-timestamp", "1614265330",
				brand+"-signature", "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="),
		}
	}
	checkVectors(t,
		vector{
			kinds: "github any", secret: everybody, body: "Hello, World!",
			header: headers("X-Hub-Signature-256", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"),
		},
		vector{
			kinds: "jira bitbucket", secret: everybody, body: "Hello World!",
			header: headers("X-Hub-Signature", "sha256=a4771c39fbe90f317c7824e83ddef3caae9cb3d976c214ace1f2937e133263c9"),
		},
		standard("webhook"), standard("svix"),
		vector{
			kinds: "slack", secret: "8f742231b10e8888abcd99yyyzzz85a5", unix: 1531420618,
			body: "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V" +
				"&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=" +
				"&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN" +
				"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c",
			header: headers("X-Slack-Request-Timestamp", "1531420618",
				"X-Slack-Signature", "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503"),
		},
	)
}

// Vectors computed with other tools from each sender's stated rule.
func TestDerivedVectors(t *testing.T) {
	t.Parallel()
	const (
		body, key  = `{"id":"evt_1","type":"test"}`, "example-secret"
		bare       = "66af18ddcfafdeea0fd7283fc7ff7e021646545f57eb01d8932b36ee5fb2c931"
		stripe     = "t=1700000000,v1=808021a1f7312f6ec456d92cc6b39661b92f94a79a081b2c24527269e1ffb29b"
		hermesBody = `{"event_type":"test","n":1}`
		hermesBare = "dbb16505371cefc551e239d7963c48324bc9fc424eae33084f22390272416ebf"
	)
	hermesSvix := headers("svix-id", "msg_1", "svix-timestamp", "1700000000", "svix-signature", "v1,cfPdeY5ZikPa1e0eSmt5vt+EtKqGu6ViRLcrx31/X7c=")
	checkVectors(t,
		vector{kinds: "stripe", secret: "whsec_example", body: body, header: headers("Stripe-Signature", stripe)},
		vector{
			kinds: "hmac", secret: "whsec_example", body: body, header: headers("X-Signature", stripe),
			custom: &sender.HMAC{Header: "X-Signature", Prefix: "v1=", TimestampPrefix: "t="},
		},
		vector{
			kinds: "grafana", secret: key, body: body, custom: &sender.HMAC{TimestampHeader: "X-Time"},
			header: headers("X-Time", "1700000000", "X-Grafana-Alerting-Signature", "fbb0775ec239b43d18d95da73fee0d6a754e0db3da4f22cdec748446ca4a75ca"),
		},
		vector{kinds: "grafana", secret: key, body: body, header: headers("X-Grafana-Alerting-Signature", bare)},
		vector{kinds: "sentry", secret: key, body: body, header: headers("Sentry-Hook-Signature", bare)},
		vector{kinds: "linear any", secret: key, body: body, header: headers("Linear-Signature", bare)},
		vector{kinds: "gitea", secret: key, body: body, header: headers("X-Gitea-Signature", bare)},
		vector{kinds: "gitea", secret: key, body: body, header: headers("X-Forgejo-Signature", bare)},
		vector{kinds: "pagerduty", secret: key, body: body, header: headers("X-PagerDuty-Signature", "v1="+bare)},
		vector{kinds: "shopify", secret: key, body: body, header: headers("X-Shopify-Hmac-Sha256", "Zq8Y3c+v3uoP1yg/x/9+AhZGVF9X6wHYkys27l+yyTE=")},
		vector{
			kinds: "generic any", secret: "test-secret", body: hermesBody,
			header: headers("X-Webhook-Timestamp", "1700000000", "X-Webhook-Signature-V2", "cd52f5ca28b2e343879d2d2c4c82090ff2f7871acb6afac765fbf0369f0e61d5"),
		},
		vector{kinds: "generic", secret: "test-secret", body: hermesBody, header: hermesSvix},
		vector{kinds: "generic", secret: "whsec_dGVzdC1zZWNyZXQ=", body: hermesBody, header: hermesSvix},
		vector{
			kinds: "hmac", secret: "test-secret", body: hermesBody, header: headers("X-Webhook-Signature", hermesBare),
			custom: &sender.HMAC{Header: "X-Webhook-Signature"},
		},
		// RFC 2202 and RFC 4231, case 2.
		vector{
			kinds: "hmac", secret: "Jefe", body: "what do ya want for nothing?", header: headers("Authorization", "HMAC effcdf6ae5eb2fa2d27416d5f184df9c259a7c79"),
			custom: &sender.HMAC{Header: "Authorization", Prefix: "HMAC ", Algorithm: "sha1"},
		},
		vector{
			kinds: "hmac", secret: "Jefe", body: "what do ya want for nothing?", custom: &sender.HMAC{Header: "X-Signature", Algorithm: "sha512"},
			header: headers("X-Signature", "164b7a7bfcf819e2e395fbe73b56e0a387bd64222e831fd610270cd7ea250554"+
				"9758bf75c05a994a6d034f65f8f0e6fdcaeab1a34d4a6b4b636e070a38bce737"),
		},
	)
}

func checkVectors(t *testing.T, vectors ...vector) {
	t.Helper()
	for _, v := range vectors {
		for name := range strings.FieldsSeq(v.kinds) {
			t.Run(name, func(t *testing.T) { v.check(t, name) })
		}
	}
}

// check shows that the vector passes, and fails with any one bit of its body or headers changed.
func (v vector) check(t *testing.T, name string) {
	t.Helper()
	kind, now := newKind(t, name, v.custom), time.Unix(cmp.Or(v.unix, epoch.Unix()), 0)
	s := newSender(t, kind, v.secret)
	if _, err := verify(s, v.header, v.body, now); err != nil {
		t.Fatalf("the vector fails: %v", err)
	}
	if _, err := verify(newSender(t, kind, "x"+v.secret), v.header, v.body, now); err == nil {
		t.Error("passes with another secret")
	}
	for body := range bitFlips(v.body) {
		if _, err := verify(s, v.header, body, now); err == nil {
			t.Errorf("passes with the body %q", body)
		}
	}
	for field := range v.header {
		altered := v.header.Clone()
		for value := range bitFlips(v.header.Get(field)) {
			altered.Set(field, value)
			if _, err := verify(s, altered, v.body, now); err == nil {
				t.Errorf("passes with %s: %q", field, value)
			}
		}
	}
}

func bitFlips(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for bit := range 8 * len(text) {
			flipped := []byte(text)
			flipped[bit/8] ^= 1 << (bit % 8)
			if !yield(string(flipped)) {
				return
			}
		}
	}
}
