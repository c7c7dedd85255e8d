package kafka

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	commitEvery   = time.Second
	commitTimeout = 5 * time.Second
)

type partitionID struct {
	topic  string
	number int32
}

// claim is one spell of owning a partition.
type claim struct {
	// next is the offset that the poll should bring, or negative if any will do. Only the reader uses it.
	next int64
	// stored is the end of the unbroken run of stored records.
	stored atomic.Pointer[kgo.EpochOffset]
	// committed is guarded by the committing lock.
	committed *kgo.EpochOffset
	// ended tells the reader to leave the rest to the next owner. It is not waited for: both store in
	// offset order, and the store knows a duplicate.
	ended atomic.Bool
	// looksLeft counts down from a batch that did not inflate, until a poll brings that news, or records.
	looksLeft atomic.Int32
}

// claims is the partitions that a member owns.
type claims struct {
	starts starts
	// taken asks for a commit at once.
	taken chan struct{}
	// committing keeps a commit from following the release of its partition.
	committing sync.Mutex

	mu    sync.Mutex
	owned map[partitionID]*claim
}

func newClaims(from starts) *claims {
	return &claims{starts: from, taken: make(chan struct{}, 1), owned: map[partitionID]*claim{}}
}

// take claims partitions at their commits, and moves those without one to the group's start.
func (c *claims) take(at map[string]map[int32]kgo.Offset, outdated map[partitionID]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for topic, partitions := range at {
		for number, offset := range partitions {
			if outdated[partitionID{topic, number}] {
				offset = kgo.NewOffset().AtStart()
				partitions[number] = offset
			}
			taken := &claim{next: offset.EpochOffset().Offset}
			if start, fixed := c.starts[topic][number]; fixed && taken.next < 0 {
				partitions[number], taken.next = kgo.NewOffset().At(start), start
				taken.stored.Store(&kgo.EpochOffset{Epoch: -1, Offset: start})
			}
			c.owned[partitionID{topic, number}] = taken
		}
	}
	select {
	case c.taken <- struct{}{}:
	default:
	}
}

func (c *claims) of(topic string, number int32) *claim {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.owned[partitionID{topic, number}]
}

func (c *claims) drop(partitions map[string][]int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for topic, numbers := range partitions {
		for _, number := range numbers {
			if owned := c.owned[partitionID{topic, number}]; owned != nil {
				owned.ended.Store(true)
				delete(c.owned, partitionID{topic, number})
			}
		}
	}
}

// commit sends every offset that has moved, and lets go of some partitions.
func (c *claims) commit(ctx context.Context, client *kgo.Client, release map[string][]int32) (failure error) {
	c.committing.Lock()
	defer c.committing.Unlock()
	offsets, moved := c.moved()
	if c.drop(release); len(moved) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	client.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
		if failure = err; err != nil {
			return
		}
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				failure = cmp.Or(failure, kerr.ErrorForCode(partition.ErrorCode))
			}
		}
	})
	if failure == nil {
		for owned, offset := range moved {
			owned.committed = offset
		}
	}
	return failure
}

func (c *claims) moved() (map[string]map[int32]kgo.EpochOffset, map[*claim]*kgo.EpochOffset) {
	c.mu.Lock()
	defer c.mu.Unlock()
	offsets, moved := map[string]map[int32]kgo.EpochOffset{}, map[*claim]*kgo.EpochOffset{}
	for id, owned := range c.owned {
		stored := owned.stored.Load()
		if stored == owned.committed {
			continue
		}
		if offsets[id.topic] == nil {
			offsets[id.topic] = map[int32]kgo.EpochOffset{}
		}
		offsets[id.topic][id.number], moved[owned] = *stored, stored
	}
	return offsets, moved
}
