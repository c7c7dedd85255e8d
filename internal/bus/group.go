package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/hookline/hookline/internal/fault"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// A group is a job that refers to its members. This file is what its run does with it, and
// grouper.go is where it comes from.

const memberReaders = 16

// isMember is false for a redriven event, which runs alone so that its redrive hears how it ends.
func isMember(job *pb.Job) bool {
	return job.GetGroupKey() != "" && job.GetGroup() == nil && job.GetRedriven() == nil
}

// refersToMembers is false for a redriven group, which has copies and is none of the grouper's business.
func refersToMembers(job *pb.Job) bool { return len(job.GetGroup().GetSequences()) > 0 }

func (r *record) setGroup(job *pb.Job) {
	r.set(headerGroup, job.GetGroupKey())
	r.set(headerRun, job.GetRunId())
}

// markMember lets the grouper find a member. It leaves the record of any other job as it is.
func (r *record) markMember(job *pb.Job) {
	if isMember(job) {
		r.setGroup(job)
	}
}

// setExtent tells the grouper how far a group goes.
func (r *record) setExtent(job *pb.Job, group *pb.Group) {
	r.setGroup(job)
	r.setLast(group.GetSequences()[len(group.GetSequences())-1])
}

func (r *record) setLast(sequence uint64) { r.set(headerLast, strconv.FormatUint(sequence, 10)) }

func (r *record) last() uint64 {
	sequence, _ := strconv.ParseUint(r.header.Get(headerLast), 10, 64) // Zero if it is absent.
	return sequence
}

func (s *stream) groupSubject(kind string, job *pb.Job) string {
	return s.subject(kind, job.GetGroupKey(), job.GetRunId())
}

// gather makes a group ready to run. Until the model has begun on it, it takes in the members that
// came while it waited. Its event is then that of its latest member.
func (b *Bus) gather(ctx context.Context, job *pb.Job) error {
	if !refersToMembers(job) {
		return nil
	}
	if b.persist(ctx, "read a group", func() error {
		revision, err := b.readGrowth(ctx, job)
		if err == nil && job.GetEvent().GetCheckpoint() == nil {
			err = b.grow(ctx, job, revision)
		}
		if err != nil {
			return err
		}
		return b.readLatest(ctx, job)
	}) != nil {
		return errInterrupted
	}
	if job.GetEvent().GetPayload() == nil {
		return fault.New(fault.Permanent, fault.Corrupt, "the group's latest event is gone from the store")
	}
	return nil
}

// readGrowth gives a group the members that any earlier attempt has taken in.
func (b *Bus) readGrowth(ctx context.Context, job *pb.Job) (revision uint64, err error) {
	events := b.route(job.GetRoute()).events
	stored, err := events.last(ctx, events.groupSubject(kindGrown, job))
	if stored == nil {
		return 0, err
	}
	if grown := (&pb.Group{}); proto.Unmarshal(stored.data, grown) == nil {
		job.Group.Sequences = grown.GetSequences()
	}
	return stored.sequence, nil
}

// grow stores the larger group before it is used, so that no crash puts a member in two.
func (b *Bus) grow(ctx context.Context, job *pb.Job, revision uint64) error {
	offer := &pb.Group{}
	if !b.askGrouper(ctx, job.GetRoute(), offer, askOffer, job.GetGroupKey(), job.GetRunId()) ||
		len(offer.GetSequences()) <= len(job.GetGroup().GetSequences()) {
		return nil
	}
	data, _ := proto.Marshal(offer) // It has only numbers.
	events := b.route(job.GetRoute()).events
	// The guard also fails once the group has ended, for a process that was frozen.
	grown := &record{subject: events.groupSubject(kindGrown, job), guard: events.groupSubject("*", job), replaces: revision, data: data}
	grown.setExtent(job, offer)
	if _, err := events.put(ctx, grown); err != nil && !errors.Is(err, errTaken) {
		return err
	}
	_, err := b.readGrowth(ctx, job)
	return err
}

func (b *Bus) readLatest(ctx context.Context, job *pb.Job) error {
	sequences := job.GetGroup().GetSequences()
	latest, err := b.readMember(ctx, job, sequences[len(sequences)-1])
	showAs(job, latest)
	return err
}

// showAs makes a member the group's event. It may be nil.
func showAs(job *pb.Job, latest *pb.Member) {
	if latest != nil {
		job.EventType, job.GetEvent().Payload, job.Group.LatestId = latest.GetEventType(), latest.GetPayload(), latest.GetDeliveryId()
	}
}

// readMember returns nil for one that has been trimmed, as it may be once its group has ended.
func (b *Bus) readMember(ctx context.Context, group *pb.Job, sequence uint64) (*pb.Member, error) {
	events := b.route(group.GetRoute()).events
	head, err := events.at(ctx, sequence)
	if head == nil || head.header.Get(headerGroup) != group.GetGroupKey() {
		return nil, err
	}
	job, err := events.readJob(ctx, head)
	if errors.Is(err, errCorrupt) {
		return nil, nil //nolint:nilnil // Its pieces are being trimmed.
	} else if err != nil {
		return nil, err
	}
	return memberOf(job), nil
}

func memberOf(job *pb.Job) *pb.Member {
	return &pb.Member{
		DeliveryId: job.GetDeliveryId(), EventType: job.GetEventType(), AcceptedAt: job.GetAcceptedAt(), Payload: job.GetEvent().GetPayload(),
	}
}

// Members returns the events that a run stands for, oldest first. Without a group that is its own.
func (b *Bus) Members(ctx context.Context, job *pb.Job) ([]*pb.Member, error) {
	members, err := b.readMembers(ctx, job)
	if len(members) == 0 && err == nil {
		members = []*pb.Member{memberOf(job)}
	}
	return members, err
}

func (b *Bus) readMembers(ctx context.Context, job *pb.Job) ([]*pb.Member, error) {
	sequences := job.GetGroup().GetSequences()
	if len(sequences) == 0 {
		return copiesOf(job), nil
	}
	members := make([]*pb.Member, len(sequences))
	readers, ctx := errgroup.WithContext(ctx)
	count := min(memberReaders, len(sequences))
	for first := range count {
		readers.Go(func() (err error) {
			for i := first; i < len(sequences) && err == nil; i += count {
				members[i], err = b.readMember(ctx, job, sequences[i])
			}
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, fmt.Errorf("read the group's events: %w", err)
	}
	return slices.DeleteFunc(members, func(member *pb.Member) bool { return member == nil }), nil
}

// copiesOf gives the latest member the job's payload, which an operator may have mended.
func copiesOf(job *pb.Job) []*pb.Member {
	copies := slices.Clone(job.GetGroup().GetCopies())
	if last := len(copies) - 1; last >= 0 {
		copies[last] = proto.CloneOf(copies[last])
		copies[last].Payload = job.GetEvent().GetPayload()
	}
	return copies
}

// selfContained returns a job that needs no other record, for a dead letter. The redriven groups of
// a key go through a lane.
func (b *Bus) selfContained(ctx context.Context, job *pb.Job) (*pb.Job, error) {
	if !refersToMembers(job) {
		return job, nil
	}
	job = proto.CloneOf(job)
	if _, err := b.readGrowth(ctx, job); err != nil {
		return nil, err
	}
	copies, err := b.readMembers(ctx, job)
	job.Group, job.OrderKey = &pb.Group{Copies: copies}, job.GetGroupKey()
	if len(copies) > 0 {
		latest := copies[len(copies)-1]
		showAs(job, latest)
		latest.Payload = nil
	}
	return job, err
}

// endGroup lets the key's next group run, and its members be trimmed. Unlike a receipt it comes
// before the ack, so no crash leaves a key waiting.
func (b *Bus) endGroup(ctx context.Context, job *pb.Job, outcome pb.Outcome) error {
	// Another process may have been the one to gather it.
	if _, err := b.readGrowth(ctx, job); err != nil {
		return err
	}
	events := b.route(job.GetRoute()).events
	end := &record{subject: events.groupSubject(kindEnded, job)}
	if end.setExtent(job, job.GetGroup()); outcome == pb.Outcome_OUTCOME_DEAD_LETTERED {
		end.set(headerDead, "true")
	}
	_, err := events.put(ctx, end)
	return err
}
