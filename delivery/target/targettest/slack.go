package targettest

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// aboutOneASecond is a rate of 1 a second, with the burst that such services put up with.
var aboutOneASecond = rate{count: 2, per: time.Second}

var (
	slackControl   = regexp.MustCompile(`<([^<>]*)>`)
	slackUnescape  = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
	slackThrottled = canned{429, `{"ok":false,"error":"ratelimited"}`, []string{"Retry-After", "3"}}
)

// Slack starts the Web API.
func Slack(t testing.TB) *Service {
	s := newService(t, aboutOneASecond)
	failed := func(word string) canned { return canned{status: 200, body: `{"ok":false,"error":"` + word + `"}`} }
	s.serve(`type: slack, base_url: "URL/api", token: "TOKEN"`, web{
		pattern: "POST /api/chat.postMessage",
		token:   bearer,
		read: func(r *http.Request, body gjson.Result) (Post, error) {
			if body.Get("channel").Str == "" {
				return Post{}, errors.New("no channel")
			}
			return readSlack(r, body)
		},
		taken: canned{status: 200, body: `{"ok":true,"ts":"1700000000.ID"}`},
		refusals: map[Trouble]canned{
			revoked: failed("token_revoked"), Reject: failed("invalid_arguments: WHY"), NoPlace: failed("channel_not_found"), Throttle: slackThrottled,
		},
		others: map[string]func(*http.Request) canned{"POST /api/auth.test": always(`{"ok":true}`)},
	})
	return s
}

// SlackWebhook starts an incoming webhook.
func SlackWebhook(t testing.TB) *Service {
	s := newService(t, aboutOneASecond)
	s.serve(`type: slack, url: "URL/services/T1/B1/TOKEN"`, web{
		pattern: "POST /services/T1/B1/{token}",
		token:   inPath,
		read:    readSlack,
		taken:   canned{status: 200, body: "ok"},
		refusals: map[Trouble]canned{
			revoked: {status: 404, body: "no_service"}, Reject: {status: 400, body: "invalid_payload: WHY"}, Throttle: slackThrottled,
		},
	})
	return s
}

func readSlack(_ *http.Request, body gjson.Result) (Post, error) {
	post := Post{To: body.Get("channel").Str, Thread: body.Get("thread_ts").Str, Source: body.Get("text").Str}
	if body.Get("unfurl_links").Type != gjson.False || body.Get("unfurl_media").Type != gjson.False {
		post.Effects = append(post.Effects, "unfurl")
	}
	if body.Get("link_names").Bool() {
		post.Effects = append(post.Effects, pingsIn(post.Source)...)
	}
	text := slackControl.ReplaceAllStringFunc(post.Source, func(control string) string {
		to, label, _ := strings.Cut(control[1:len(control)-1], "|")
		if strings.IndexAny(to, "!@") == 0 {
			post.Effects = append(post.Effects, "ping "+to)
		}
		return cmp.Or(label, to)
	})
	if strings.Contains(text, "<") {
		return post, errors.New("a < is not escaped")
	}
	post.Text = slackUnescape.Replace(text)
	return post, cmp.Or(checkLength(post.Source, 4000), checkFences(post.Source))
}
