package bus

import (
	"context"
	"time"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// GroupOf returns the delivery id of the group that took in a member, or "" while there is none.
func (h *History) GroupOf(ctx context.Context, member *Footprint) (string, error) {
	route, key, sequence := member.Job.GetRoute(), member.Job.GetGroupKey(), member.record.sequence
	// This comes first, since a group that has just stopped running is among the ended.
	var running pb.RunningGroup
	h.bus.askGrouper(ctx, route, &running, askRunning, key)
	events := h.bus.route(route).events
	// A key's groups end in the order of their members.
	for after := sequence; ; {
		end, err := events.next(ctx, events.subject(kindEnded, key, "*"), after)
		switch {
		case err != nil:
			return "", err
		case end == nil && running.GetLast() >= sequence:
			return groupDeliveryID(running.GetRunId()), nil
		case end == nil:
			return "", nil
		case end.last() >= sequence:
			return groupDeliveryID(end.header.Get(headerRun)), nil
		}
		after = end.sequence
	}
}

// Members returns how many events a group stands for, and those of them that have not been trimmed.
func (h *History) Members(ctx context.Context, group *pb.Job) (count int, left []*pb.Member, err error) {
	if refersToMembers(group) {
		if _, err := h.bus.readGrowth(ctx, group); err != nil {
			return 0, nil, err
		}
	}
	left, err = h.bus.readMembers(ctx, group)
	return max(len(group.GetGroup().GetSequences()), len(left)), left, err
}

// Notice returns the delivery id of the notice that stood in for a run's answer, if any, and its time.
func (h *History) Notice(ctx context.Context, route, runID string) (deliveryID string, at time.Time, err error) {
	results := h.bus.route(route).results
	if !h.exists(results) {
		return "", at, nil
	}
	stored, err := results.last(ctx, results.subject("*", runID, deliveryTag(noticeID(runID))))
	if stored == nil {
		return "", at, err
	}
	return noticeID(runID), stored.time, nil
}
