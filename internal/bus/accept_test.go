package bus

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookline/hookline/internal/natstest"
)

// acceptWithRepeats has 64 senders offer each id at least once, and counts how often each was stored.
func acceptWithRepeats(t *testing.T, buses []*Bus, all []string) []atomic.Int32 {
	t.Helper()
	stored := make([]atomic.Int32, len(all))
	var senders sync.WaitGroup
	for sender := range 64 {
		senders.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(sender)))
			for n := range 15 {
				i := (sender*5 + n) % len(all)
				if n >= 5 {
					i = random.IntN(len(all))
				}
				switch err := buses[sender%2].Accept(t.Context(), event(all[i], all[i]), byID(all[i])); {
				case err == nil:
					stored[i].Add(1)
				case !errors.Is(err, ErrDuplicate):
					t.Errorf("%s: %v", all[i], err)
				}
			}
		})
	}
	senders.Wait()
	return stored
}

// One duplicate rejects a whole batch at the broker. Nobody else may notice.
func TestEachIDIsStoredOnceInAStormOfDuplicates(t *testing.T) {
	t.Parallel()
	brokers := map[string]func(*testing.T) []*Bus{
		"one server": func(t *testing.T) []*Bus { return fleet(t, 2) },
		"a cluster": func(t *testing.T) []*Bus {
			url := natstest.NewCluster(t, natstest.Options{}).URL()
			return []*Bus{open(t, external(url)), open(t, external(url))}
		},
	}
	for name, start := range brokers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			buses, all := start(t), ids(300)
			stored := acceptWithRepeats(t, buses, all)
			for i := range stored {
				if count := stored[i].Load(); count != 1 {
					t.Errorf("%s was accepted %d times", all[i], count)
				}
			}
			var runs calls
			work(t, buses[0], runs.stage("", nil))
			awaitIdle(t, buses[0], "")
			runs.wantExactly(t, all...)

			made, err := buses[0].route(route).events.handle(t.Context())
			must(t, err)
			if made.replicated != (name == "a cluster") {
				t.Errorf("replicated is %v", made.replicated)
			}
		})
	}
}

func TestWritesThatWaitTogetherShareABatch(t *testing.T) {
	t.Parallel()
	events := open(t, Config{}).route(route).events
	var records []*record
	for _, id := range ids(200) {
		records = append(records, &record{subject: events.subject(kindSeen, id)})
	}
	must(t, events.putAll(t.Context(), records))
	batched := 0
	for r, err := range events.scan(t.Context(), events.subject(">"), 0) {
		must(t, err)
		if r.header.Get("Nats-Batch-Id") != "" {
			batched++
		}
	}
	if batched < 100 {
		t.Errorf("only %d of 200 records were in a batch", batched)
	}
}

func TestTheScreenAnswersOnlyDuplicates(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	accept(t, b, "old")
	events := b.route(route).events
	writeOf := func(id string) *write {
		key := hashToken(id)
		return &write{ctx: t.Context(), done: make(chan written, 1), record: &record{subject: events.subject(kindJob, key, "tag"), guard: events.subject("*", key, "*")}}
	}
	old, fresh := writeOf("old"), writeOf("new")
	if left := events.committer.screen(t.Context(), []*write{old, fresh}); len(left) != 1 || left[0] != fresh {
		t.Fatalf("the screen left %v", left)
	}
	if _, err := old.wait(); !errors.Is(err, errTaken) {
		t.Errorf("the duplicate got %v", err)
	}
	if stored := kinds(t, events)[kindJob]; stored != 1 {
		t.Errorf("%d jobs are stored after the screen", stored)
	}
}

func TestAnIDRunsAgainAfterItsWindow(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var runs, posts calls
	work(t, b, runs.stage("", nil, "chat"), posts.stage("chat", nil))
	must(t, b.Accept(t.Context(), event("same", "first"), Admission{Key: "same", Window: time.Millisecond}))
	posts.await(t, 1)
	eventually(t, "the window's end", func() bool { return b.Accept(t.Context(), event("same", "second"), byID("same")) == nil })
	if err := b.Accept(t.Context(), event("same", "third"), byID("same")); !errors.Is(err, ErrDuplicate) {
		t.Errorf("inside the new window: %v", err)
	}
	if got := posts.await(t, 2)[1].GetResult().GetText(); got != "second" {
		t.Errorf("the second result is %q", got)
	}
}

func TestABodyAboveMaxPayloadArrivesWhole(t *testing.T) {
	t.Parallel()
	b := open(t, external(natstest.New(t, natstest.Options{MaxPayload: 64 << 10}).URL()))
	body := strings.Repeat("0123456789", 100_000)
	must(t, b.Accept(t.Context(), event("large", body), byID("large")))
	if err := b.Accept(t.Context(), event("large", body), byID("large")); !errors.Is(err, ErrDuplicate) {
		t.Errorf("again: %v", err)
	}
	var runs, posts calls
	work(t, b, runs.stage("", nil, "chat"), posts.stage("chat", nil))
	if !bytes.Equal(runs.await(t, 1)[0].GetEvent().GetPayload(), []byte(body)) || posts.await(t, 1)[0].GetResult().GetText() != body {
		t.Error("the body changed on its way")
	}
}

func TestTheRateLimitHoldsOverReplicas(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{30, 2000} {
		buses := fleet(t, 3)
		var granted atomic.Int32
		var senders sync.WaitGroup
		for sender := range 6 {
			senders.Go(func() {
				for range limit / 2 {
					err := buses[sender%3].limiter(route, limit).take(t.Context())
					if refusal, ok := errors.AsType[*RateError](err); err == nil {
						granted.Add(1)
					} else if !ok || refusal.RetryAfter <= 0 || refusal.RetryAfter > windowSeconds*time.Second {
						t.Errorf("limit %d: %v", limit, err)
					}
				}
			})
		}
		senders.Wait()
		if got := int(granted.Load()); got > limit || got < limit*98/100 {
			t.Errorf("%d were granted under a limit of %d", got, limit)
		}
	}
}

func TestAHighLimitRarelyAsksTheBroker(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	before := b.control.Conn().Stats().OutMsgs
	for range 3000 {
		must(t, b.limiter(route, 60000).take(t.Context()))
	}
	if asked := b.control.Conn().Stats().OutMsgs - before; asked > 20 {
		t.Errorf("3000 tokens took %d requests", asked)
	}
}

func TestDuplicatesNeedNoToken(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	try := func(id string) error {
		return b.Accept(t.Context(), event(id, id), Admission{Key: id, Window: time.Hour, PerMinute: 2})
	}
	must(t, try("a"))
	for range 5 {
		if err := try("a"); !errors.Is(err, ErrDuplicate) {
			t.Fatal(err)
		}
	}
	must(t, try("b"))
	if _, ok := errors.AsType[*RateError](try("c")); !ok {
		t.Error("a third event got in")
	}
	if err := try("b"); !errors.Is(err, ErrDuplicate) {
		t.Errorf("a duplicate over the limit: %v", err)
	}
}

func TestAVanishedStreamIsMadeAgain(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	var runs calls
	work(t, b, runs.stage("", nil))
	accept(t, b, "before")
	runs.await(t, 1)
	awaitIdle(t, b, "")
	must(t, b.control.DeleteStream(t.Context(), eventsPrefix+route))
	accept(t, b, "after")
	runs.await(t, 2)
	runs.wantExactly(t, "before", "after")
}
