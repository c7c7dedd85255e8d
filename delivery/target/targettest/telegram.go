package targettest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

var telegramTags = strings.Fields("a b strong i em s strike del u ins span pre code blockquote tg-spoiler")

// Telegram starts the Bot API. Every chat is a group to it.
func Telegram(t testing.TB) *Service {
	s := newService(t, aboutOneASecond, rate{count: 20, per: time.Minute}, rate{count: 30, per: time.Second, overall: true})
	failed := func(status int, rest string) canned {
		return canned{status: status, body: fmt.Sprintf(`{"ok":false,"error_code":%d,"description":%s}`, status, rest)}
	}
	s.serve(`type: telegram, base_url: "URL", token: "TOKEN"`, web{
		pattern: "POST /{token}/sendMessage",
		token:   func(r *http.Request, _ gjson.Result) string { return strings.TrimPrefix(r.PathValue("token"), "bot") },
		read:    readTelegram,
		taken:   canned{status: 200, body: `{"ok":true,"result":{"message_id":ID}}`},
		refusals: map[Trouble]canned{
			revoked:  failed(401, `"Unauthorized"`),
			Reject:   failed(400, `"Bad Request: WHY"`),
			NoPlace:  failed(403, `"Forbidden: bot was kicked from the supergroup chat"`),
			Throttle: failed(429, `"Too Many Requests: retry after 3","parameters":{"retry_after":3}`),
		},
		others: map[string]func(*http.Request) canned{"GET /{token}/getMe": always(`{"ok":true,"result":{}}`)},
	})
	return s
}

func readTelegram(_ *http.Request, body gjson.Result) (Post, error) {
	post := Post{
		To: body.Get("chat_id").String(), Thread: body.Get("message_thread_id").String(),
		Follows: body.Get("reply_parameters.message_id").String(), Source: body.Get("text").Str,
	}
	switch {
	case post.To == "":
		return post, errors.New("chat_id is empty")
	case post.Thread == "1":
		return post, errors.New("message thread not found")
	case body.Get("parse_mode").Str != "HTML":
		return post, errors.New("this stand-in reads only HTML")
	}
	post.Text, _ = readHTML(post.Source)
	if post.Effects = pingsIn(post.Source); strings.Contains(post.Source, `href="tg://`) {
		post.Effects = append(post.Effects, "ping by link")
	}
	if !body.Get("link_preview_options.is_disabled").Bool() {
		post.Effects = append(post.Effects, "unfurl")
	}
	return post, cmp.Or(checkTags(post.Source, telegramTags...), checkLength(post.Text, 4096))
}
