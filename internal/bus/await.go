package bus

import (
	"context"
	"slices"
)

// deliveredSubject is outside every stream: it only shortens a sender's wait.
func deliveredSubject(runID string) string { return "hookline.delivered." + runID }

// AwaitDelivery listens for the deliveries of a job that has Awaited set. Call it before Accept,
// and stop afterwards. wait reports whether every target got the job before ctx ended.
func (b *Bus) AwaitDelivery(runID string, targets []string) (wait func(context.Context) bool, stop func()) {
	subscription, err := b.control.Conn().SubscribeSync(deliveredSubject(runID))
	if err != nil {
		return func(context.Context) bool { return false }, func() {}
	}
	wait = func(ctx context.Context) bool {
		for missing := slices.Clone(targets); len(missing) > 0; {
			msg, err := subscription.NextMsgWithContext(ctx)
			if err != nil {
				return false
			}
			missing = slices.DeleteFunc(missing, func(target string) bool { return target == string(msg.Data) })
		}
		return true
	}
	return wait, func() { _ = subscription.Unsubscribe() }
}

func (b *Bus) announceDelivery(runID, target string) {
	// If this is lost, the sender gets 202 instead of 200.
	_ = b.control.Conn().Publish(deliveredSubject(runID), []byte(target))
}
