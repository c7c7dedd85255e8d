package bus

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookline/hookline/internal/natstest"
)

func TestATimerThatFiredIntoAFullStoreFiresAgain(t *testing.T) {
	t.Parallel()
	b := open(t, external(natstest.New(t, natstest.Options{MaxStore: 2 << 20, NoSync: true}).URL()))
	const neighbour = "NEIGHBOUR"
	_, err := b.control.CreateStream(t.Context(), jetstream.StreamConfig{Name: neighbour})
	must(t, err)
	due := time.Now().Add(time.Second)
	must(t, b.setTimer(t.Context(), event("late", string(make([]byte, 2*maxInline))), due))
	for size := 512 << 10; size > 0; {
		if _, err := b.control.Publish(t.Context(), neighbour, make([]byte, size)); err != nil {
			size /= 2
		}
	}
	time.Sleep(time.Until(due.Add(time.Second)))
	must(t, b.control.DeleteStream(t.Context(), neighbour))

	var runs calls
	work(t, b, runs.stage("", nil))
	must(t, (&reviver{bus: b}).search(t.Context(), time.Now()))
	runs.await(t, 1)
	eventually(t, "the timer to go", func() bool { return len(kinds(t, b.waiting)) == 0 })
	runs.wantExactly(t, "late")
}

func TestALaneWhoseHeadGotNoTurnGoesOn(t *testing.T) {
	t.Parallel()
	b := open(t, Config{})
	missed, behind, other := event("missed", ""), event("behind", ""), event("other", "")
	missed.OrderKey, behind.OrderKey, other.OrderKey = "key", "key", "other"
	must(t, b.waiting.putOnce(t.Context(), &record{subject: b.laneSubject(missed, missed.GetRunId()+"."+tagOf(missed))}, missed))
	must(t, b.joinLane(t.Context(), behind))
	must(t, b.joinLane(t.Context(), other))

	v := &reviver{bus: b}
	for range 3 {
		must(t, v.search(t.Context(), time.Now()))
	}
	if turns := kinds(t, b.route(route).events)[kindJob]; turns != 2 {
		t.Fatalf("%d jobs have their turn, want the two heads", turns)
	}
	var runs calls
	work(t, b, runs.stage("", nil))
	runs.await(t, 3)
	runs.wantExactly(t, "missed", "behind", "other")
}
