package bus

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/hookline/hookline/internal/fault"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// A lane is a queue in the waiting stream, for the jobs with one order key or destination at one stage. Only the
// job at its head is before the stage, so a lane takes one slot at most and blocks no other. That
// job's record stays at the head, as its ticket, through all its retries.

// laneProbe is how often a route without order keys looks for jobs from when it had them.
const laneProbe = 15 * time.Second

// laneOf is for a job with one target at most.
func laneOf(job *pb.Job) string { return cmp.Or(job.GetLanes()[targetOf(job)], job.GetOrderKey()) }

func (b *Bus) laneSubject(job *pb.Job, rest string) string {
	return b.waiting.subject(kindLane, job.GetRoute(), hashToken(targetOf(job), laneOf(job)), rest)
}

// joinLane queues a job, and gives it its turn if nothing is ahead.
func (b *Bus) joinLane(ctx context.Context, job *pb.Job) error {
	if laneOf(job) == "" {
		// The result came this way for the sake of another target.
		alone := proto.CloneOf(job)
		alone.Generation++
		alone.Lanes = nil
		return b.Enter(ctx, alone)
	}
	subject := b.laneSubject(job, job.GetRunId()+"."+tagOf(job))
	if err := b.waiting.putOnce(ctx, &record{subject: subject}, job); err != nil {
		return err
	}
	head, err := b.waiting.next(ctx, b.laneSubject(job, ">"), 0)
	if head == nil || head.subject != subject {
		return err
	}
	return b.giveTurn(ctx, head)
}

// leaveLane removes a finished job's ticket, and gives the next job its turn. It may meet joinLane
// over the same job, whose generation is then stored once.
func (b *Bus) leaveLane(ctx context.Context, job *pb.Job) error {
	lane := b.laneSubject(job, ">")
	head, err := b.waiting.next(ctx, lane, 0)
	if head != nil && head.sequence == job.GetLaneTicket() {
		if err := b.waiting.remove(ctx, head); err != nil {
			return err
		}
		head, err = b.waiting.next(ctx, lane, 0)
	}
	// A head that the job has overtaken has its turn already.
	if head == nil || head.sequence < job.GetLaneTicket() {
		return err
	}
	return b.giveTurn(ctx, head)
}

// hasLeftLane reports whether a job has had its turn. To do it again would break the order.
func (b *Bus) hasLeftLane(ctx context.Context, job *pb.Job) (bool, error) {
	if job.GetLaneTicket() == 0 {
		return false, nil
	}
	head, err := b.waiting.next(ctx, b.laneSubject(job, ">"), 0)
	if err == nil && b.clustered.Load() && (head == nil || head.sequence < job.GetLaneTicket()) {
		return b.ticketIsGone(ctx, job)
	}
	return head == nil || head.sequence != job.GetLaneTicket(), err
}

// ticketIsGone takes no answer from a node that has yet to see the ticket. A leader that was frozen
// answers for a moment after it thaws, and to believe it would drop the job.
func (b *Bus) ticketIsGone(ctx context.Context, job *pb.Job) (bool, error) {
	ticket := jetstream.WithSubjectFilter(b.laneSubject(job, job.GetRunId()+"."+tagOf(job)))
	info, err := query(ctx, b.waiting, func(ctx context.Context, js jetstream.Stream) (*jetstream.StreamInfo, error) {
		return js.Info(ctx, ticket)
	})
	if err != nil {
		return false, err
	}
	return info.State.LastSeq >= job.GetLaneTicket() && len(info.State.Subjects) == 0, nil
}

func (b *Bus) giveTurn(ctx context.Context, head *record) error {
	entered := false
	err := b.moveOn(ctx, head, func(job *pb.Job) error {
		entered = true
		job.Generation++
		job.LaneTicket = head.sequence
		return b.Enter(ctx, job)
	})
	if entered || err != nil {
		return err
	}
	// The caller tries again, with the job behind it.
	return errors.Join(errCorrupt, b.waiting.remove(ctx, head))
}

// laneGate moves a stream's ordered jobs into their lanes. It has one slot in the whole fleet,
// which is what keeps them in the stream's order.
type laneGate struct {
	bus      *Bus
	route    string
	puller   *puller
	receipts *receipts
	expected atomic.Bool
}

func (*laneGate) slots() int                         { return 1 }
func (*laneGate) ready(context.Context) (int, error) { return 1, nil }

// run makes the gate's consumer only for a route that needs one.
func (g *laneGate) run(life lifetime) {
	for lookedAt := (time.Time{}); !g.expected.Load(); {
		if time.Since(lookedAt) > laneProbe {
			if left, _ := g.puller.stream.last(life.pull, g.puller.filter); left != nil {
				break
			}
			lookedAt = time.Now()
		}
		if sleep(life.pull, time.Second) != nil {
			return
		}
	}
	g.puller.run(life)
	g.receipts.writing.Wait()
}

func (g *laneGate) process(life lifetime, t *taken) bool {
	ctx := life.settle
	if settled, err := g.receipts.settledBefore(ctx, t); settled || err != nil {
		return settled
	}
	job, corrupt := g.puller.stream.readJobOrRemains(ctx, t.record, g.route)
	if job == nil || g.queue(ctx, job, corrupt) != nil {
		return false
	}
	g.receipts.add(ctx, t.record, &pb.Receipt{Outcome: pb.Outcome_OUTCOME_DEFERRED})
	return true
}

func (g *laneGate) queue(ctx context.Context, job *pb.Job, corrupt error) error {
	if corrupt != nil {
		return g.bus.bury(ctx, job, fault.New(fault.Permanent, fault.Corrupt, "%w", corrupt))
	}
	join := func() error { return g.bus.joinLane(ctx, job) }
	if job.GetEvent() != nil {
		return g.bus.persist(ctx, "queue a job in its lane", join)
	}
	for _, target := range job.GetTargets() {
		job.Targets = []string{target}
		if err := g.bus.persist(ctx, "queue a job in its lane", join); err != nil {
			return err
		}
	}
	return nil
}
