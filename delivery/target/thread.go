package target

import (
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/protobuf/proto"

	"github.com/hookline/hookline/delivery/pace"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// threadLife is how long a topic may be quiet and keep its thread. It outlasts Alertmanager's usual
// repeat interval, yet tomorrow's incident is not buried under today's.
const threadLife = 6 * time.Hour

// Store holds the documents that all processes share.
type Store interface {
	pace.Store
	ReadMemo(ctx context.Context, route, name string, maxAge time.Duration, doc proto.Message) (bool, error)
	WriteMemo(ctx context.Context, route, name string, doc proto.Message) error
}

// threader is a sender whose posts may follow an earlier one.
type threader interface{ threads() bool }

// threadMemo is empty where the message has no thread to share.
func (t *Target) threadMemo(p part) string {
	if sender, ok := t.service.sender.(threader); !ok || !sender.threads() || p.message.Topic == "" {
		return ""
	}
	return "thread " + digest(t.name, fmt.Sprint(p.to), p.message.Topic)
}

// findThread returns "" for a new one. A message outside its thread is better than a late one.
func (t *Target) findThread(ctx context.Context, p part) string {
	var thread pb.Thread
	if name := t.threadMemo(p); name != "" {
		if _, err := p.store.ReadMemo(ctx, p.message.Route, name, threadLife, &thread); err != nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot look up the message's thread, so it starts one")
		}
	}
	return thread.GetId()
}

func (t *Target) keepThread(ctx context.Context, p part, id string) {
	if name := t.threadMemo(p); name != "" && id != "" {
		if err := p.store.WriteMemo(ctx, p.message.Route, name, &pb.Thread{Id: id}); err != nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot store the message's thread, so the next may start another")
		}
	}
}

// topicID is the same for all the messages of one topic. A message without one is its own.
func (m Message) topicID() string {
	if m.Topic == "" {
		return m.ID
	}
	return "topic_" + digest(m.Route, m.Topic)
}
