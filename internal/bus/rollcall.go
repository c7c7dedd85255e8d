package bus

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// rollSubject is outside every stream. A consumer cannot tell a busy process from a dead one, so
	// the processes are asked.
	rollSubject = "hookline.roll"
	rollWait    = 500 * time.Millisecond
)

// StageName identifies a stage. Target is empty for the one that runs events.
type StageName struct{ Route, Target string }

func (w *Workers) byName() map[StageName]*stage {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := make(map[StageName]*stage, len(w.stages))
	for key, running := range w.stages {
		all[StageName{key.route, key.target}] = running.stage
	}
	return all
}

// AnswerRollCalls tells a census which stages this process runs, until it stops taking jobs.
func (w *Workers) AnswerRollCalls() error {
	subscription, err := w.bus.control.Conn().Subscribe(rollSubject, func(call *nats.Msg) {
		var names []byte
		for name := range w.byName() {
			names = append(names, name.Route+"/"+name.Target+" "...)
		}
		_ = call.Respond(names) // The next census asks again.
	})
	if err == nil {
		context.AfterFunc(w.life.pull, func() { _ = subscription.Unsubscribe() })
	}
	return err
}

// rollCall gathers its answers while a count goes on.
type rollCall struct {
	answers *nats.Subscription
	ends    time.Time
}

func (b *Bus) callRoll() (*rollCall, error) {
	conn := b.control.Conn()
	answers, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	call := &rollCall{answers, time.Now().Add(rollWait)}
	if err = conn.PublishRequest(rollSubject, answers.Subject, nil); err != nil {
		call.close()
	}
	return call, err
}

func (c *rollCall) close() { _ = c.answers.Unsubscribe() }

// strike removes the stages that some process runs. It waits only while any are left.
func (c *rollCall) strike(stages map[StageName]bool) error {
	for len(stages) > 0 {
		answer, err := c.answers.NextMsg(time.Until(c.ends))
		if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, nats.ErrTimeout) {
			break
		} else if err != nil {
			return err
		}
		for name := range strings.FieldsSeq(string(answer.Data)) {
			route, target, _ := strings.Cut(name, "/")
			delete(stages, StageName{route, target})
		}
	}
	return nil
}
