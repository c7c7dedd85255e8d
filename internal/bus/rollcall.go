package bus

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// rollSubject is outside every stream. A consumer cannot tell a busy process from a dead one, so
	// the processes are asked.
	rollSubject = "hookline.roll"
	rollWait    = 700 * time.Millisecond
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

// absentStages returns those of the stages that no process runs.
func (b *Bus) absentStages(ctx context.Context, stages map[StageName]bool) (map[StageName]bool, error) {
	conn := b.control.Conn()
	answers, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = answers.Unsubscribe() }()
	if err := conn.PublishRequest(rollSubject, answers.Subject, nil); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, rollWait)
	defer cancel()
	absent := maps.Clone(stages)
	for len(absent) > 0 {
		answer, err := answers.NextMsgWithContext(waiting)
		if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, context.DeadlineExceeded) {
			break
		} else if err != nil {
			return nil, err
		}
		for name := range strings.FieldsSeq(string(answer.Data)) {
			route, target, _ := strings.Cut(name, "/")
			delete(absent, StageName{route, target})
		}
	}
	return absent, ctx.Err()
}
