package router_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/hookline/hookline/router"
)

func TestADigestSaysWhatIsSharedAndCountsWhatDiffers(t *testing.T) {
	t.Parallel()
	began := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	var members []router.Member
	for i, zone := range []string{"a", "b", "a", "a"} {
		payload := fmt.Sprintf(`{"service":"db","alerts":[{"zone":%q}]}`, zone)
		if i == 1 {
			payload = `{"paged":true,` + payload[1:]
		}
		members = append(members, router.Member{Type: "firing", Payload: []byte(payload), At: began.Add(time.Duration(i) * 30 * time.Second)})
	}
	const want = `4 events over 1m30s, from 2026-03-02T09:00:00Z to 2026-03-02T09:01:30Z.

The same in all:
- (event type): firing
- service: "db"

Differing, with how often each value occurs:
- paged: true ×1
- alerts.*.zone: "a" ×3, "b" ×1

Samples:
Event 1: {"service":"db","alerts":[{"zone":"a"}]}
Event 3: {"service":"db","alerts":[{"zone":"a"}]}
Event 4: {"service":"db","alerts":[{"zone":"a"}]}`
	if got := router.Digest(members); got != want {
		t.Errorf("got:\n%s", got)
	}
}

// unruly is JSON that is wide, deep or long, in characters of any width.
func unruly(random *rand.Rand, depth int) any {
	word := func() string {
		return strings.Repeat([]string{"x", "é", "語", "🔥", "\n", `"`}[random.IntN(6)], []int{1, 5, 300, 3000}[random.IntN(4)]) + fmt.Sprint(random.IntN(50))
	}
	width := []int{1, 1, 2, 3}[random.IntN(4)]
	if depth == 0 {
		width = []int{0, 1, 4, 30}[random.IntN(4)]
	}
	switch kind := random.IntN(5); {
	case kind == 0 && depth < 12:
		list := make([]any, width)
		for i := range list {
			list[i] = unruly(random, depth+1)
		}
		return list
	case kind <= 2 && depth < 12:
		object := map[string]any{}
		for range width {
			object[word()] = unruly(random, depth+1)
		}
		return object
	case kind == 3:
		return json.Number(strings.Repeat("7", 1+random.IntN(9000)))
	default:
		return word()
	}
}

func TestADigestIsBoundedWhateverItsMembersAre(t *testing.T) {
	t.Parallel()
	const mostCharacters = 20_000
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 7))
		members := make([]router.Member, []int{1, 2, 3, 20}[random.IntN(4)])
		for i := range members {
			payload, err := json.Marshal(unruly(random, 0))
			if err != nil {
				t.Fatal(err)
			}
			if i > 0 && random.IntN(2) == 0 {
				payload = members[0].Payload
			}
			members[i] = router.Member{Type: strings.Repeat("t\xff", random.IntN(500)), Payload: payload}
		}
		got := router.Digest(members)
		if length := utf8.RuneCountInString(got); length > mostCharacters || !utf8.ValidString(got) ||
			!strings.HasPrefix(got, fmt.Sprint(len(members), " event")) || got != router.Digest(members) {
			t.Fatalf("seed %d gave %d characters: %.500s", seed, length, got)
		}
	}
}

func TestADigestOfManyDifferentValuesStaysShort(t *testing.T) {
	t.Parallel()
	members := make([]router.Member, 5000)
	for i := range members {
		members[i].Payload = fmt.Appendf(nil, `{"id":%d,"zone":%d}`, i, i%2)
	}
	if got := router.Digest(members); len(got) > 500 || !strings.Contains(got, "zone: 0 ×2500, 1 ×2500") || !strings.Contains(got, "and over 997 other values") {
		t.Errorf("got:\n%s", got)
	}
}

func TestABadCoalesceOrNoticeIsRefusedByItsKey(t *testing.T) {
	t.Parallel()
	for key, cfg := range map[string]router.Config{
		"coalesce.key: is missing":    {Coalesce: &router.CoalesceConfig{}},
		"coalesce.key: {__group__}":   {Coalesce: &router.CoalesceConfig{Key: "{__group__}"}},
		"coalesce.window_seconds: 0":  {Coalesce: &router.CoalesceConfig{Key: "a", WindowSeconds: new(0.0)}},
		"coalesce.max_wait_seconds: ": {Coalesce: &router.CoalesceConfig{Key: "a", MaxWaitSeconds: new(1e9)}},
		"coalesce.max_size: 0":        {Coalesce: &router.CoalesceConfig{Key: "a", MaxSize: new(0)}},
		"order_key: stands beside":    {Coalesce: &router.CoalesceConfig{Key: "a"}, OrderKey: "a"},
		"notice.after: ":              {Notice: &router.NoticeConfig{}},
		"notice.text: ":               {Notice: &router.NoticeConfig{After: 1, Text: "{b}"}, Keep: []string{"a"}},
	} {
		if _, err := router.New("alerts", cfg); err == nil || !strings.HasPrefix(err.Error(), key) {
			t.Errorf("got %v, want %q", err, key)
		}
	}
}
