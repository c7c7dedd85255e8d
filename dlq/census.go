package dlq

import (
	"context"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const censusKey = "letters"

// census counts all letters, and returns the sequence that it came to. The count is stored, so until
// a letter is removed no process reads one twice.
func (q *Queue) census(ctx context.Context) (_ groups, last uint64, _ error) {
	q.counting.Lock()
	defer q.counting.Unlock()
	var stored pb.LetterCensus
	if _, err := q.store.ReadState(ctx, censusKey, &stored); err != nil {
		return nil, 0, err
	}
	extent, err := q.store.LetterExtent(ctx, stored.GetCounted().GetRemoved())
	if err != nil {
		return nil, 0, err
	}
	created, progress, all := timestamppb.New(extent.Created), stored.GetCounted(), snapshot{upTo: extent.Last}
	counted := groupsOf(&stored)
	switch {
	case !proto.Equal(stored.GetStreamCreatedAt(), created) || progress.GetRemoved() != extent.Removed || progress.GetLast() > extent.Last:
		clear(counted)
		err = counted.add(q.outlines(ctx, all, 0))
	case progress.GetLast() < extent.Last:
		err = counted.add(q.letters(ctx, all, progress.GetLast()))
	default:
		return counted, extent.Last, nil
	}
	if err != nil {
		return nil, 0, err
	}
	// If it is not stored, the letters are counted again.
	_ = q.store.UpdateState(ctx, censusKey, &stored, func() bool {
		stored.StreamCreatedAt, stored.Counted, stored.Groups = created, &pb.Counted{Last: extent.Last, Removed: extent.Removed}, counted.stored()
		return true
	})
	return counted, extent.Last, nil
}

func groupsOf(census *pb.LetterCensus) groups {
	all := groups{}
	for _, stored := range census.GetGroups() {
		last := stored.GetLast()
		all[kindOf(last)] = Group{
			Kind: kindOf(last), Count: int(stored.GetCount()),
			First: stored.GetFirstFailedAt().AsTime(), Last: last.GetFailedAt().AsTime(), Error: last.GetError(),
		}
	}
	return all
}

func (g groups) stored() (all []*pb.LetterCensus_Group) {
	for kind, group := range g {
		all = append(all, &pb.LetterCensus_Group{
			Last:          &pb.DeadLetter{Route: kind.Route, Target: kind.Target, Cause: string(kind.Cause), Error: group.Error, FailedAt: timestamppb.New(group.Last)},
			FirstFailedAt: timestamppb.New(group.First),
			Count:         int64(group.Count),
		})
	}
	return all
}
