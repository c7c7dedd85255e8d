package bus

import (
	"cmp"
	"context"
	"time"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const (
	subscriptionsKey = "subscriptions"
	subscriptionPoll = 500 * time.Millisecond
)

// Subscriptions returns the routes that were made at run time, and their revision.
func (b *Bus) Subscriptions(ctx context.Context) ([]*pb.Subscription, uint64, error) {
	var all pb.Subscriptions
	revision, err := b.ReadState(ctx, subscriptionsKey, &all)
	return all.GetSubscriptions(), revision, err
}

// UpdateSubscriptions replaces the list with what change makes of it, unless change fails. It
// calls change again if another process got there first.
func (b *Bus) UpdateSubscriptions(ctx context.Context, change func([]*pb.Subscription) ([]*pb.Subscription, error)) error {
	var (
		all     pb.Subscriptions
		refusal error
	)
	err := b.UpdateState(ctx, subscriptionsKey, &all, func() bool {
		all.Subscriptions, refusal = change(all.GetSubscriptions())
		return refusal == nil
	})
	return cmp.Or(err, refusal)
}

// WatchSubscriptions calls changed with each list that is newer than a revision, until ctx ends.
func (b *Bus) WatchSubscriptions(ctx context.Context, revision uint64, changed func([]*pb.Subscription)) {
	for link := b.link.Load(); sleep(ctx, subscriptionPoll) == nil; {
		// After an outage the broker may be another, whose revisions begin anew.
		current := b.link.Load()
		if current == link {
			if newer, _ := b.state.next(ctx, b.state.subject(subscriptionsKey), revision); newer == nil {
				continue
			}
		}
		if all, latest, err := b.Subscriptions(ctx); err == nil {
			link, revision = current, latest
			changed(all)
		}
	}
}
