package bus

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const (
	// receiptDelay is how long receipts gather. A crash repeats at most that much delivery.
	receiptDelay = 50 * time.Millisecond
	// receiptBucket is how many sequences share a subject, so that a lookup reads few records.
	receiptBucket = 256
)

// receipts records what one consumer has settled, off the critical path. They lie in the job's own
// stream, after the job, so they last as long as it does. A consumer that has lost its acks, or was
// made again, asks them before it repeats anything.
type receipts struct {
	stream   *stream
	consumer string

	mu      sync.Mutex
	pending []*pb.Receipt
	writing sync.WaitGroup
}

func (r *receipts) subject(sequence uint64) string {
	return r.stream.subject(kindReceipt, r.consumer, strconv.FormatUint(sequence/receiptBucket, 10))
}

func (r *receipts) add(ctx context.Context, job *record, receipt *pb.Receipt) {
	receipt.Sequence, receipt.StoredAt = job.sequence, job.time.UnixNano()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending = append(r.pending, receipt); len(r.pending) == 1 {
		r.writing.Go(func() { r.write(ctx) })
	}
}

// write runs for as long as receipts are pending.
func (r *receipts) write(ctx context.Context) {
	for more := true; more; {
		_ = sleep(ctx, receiptDelay)
		r.mu.Lock()
		batch := slices.Clone(r.pending)
		r.mu.Unlock()

		_ = r.stream.bus.persist(ctx, "store receipts", func() error {
			// Without room they are dropped: trimming, which makes room, does not need them.
			if err := r.stream.putAll(ctx, r.records(batch)); !errors.Is(err, ErrFull) {
				return err
			}
			return nil
		})

		r.mu.Lock()
		r.pending = slices.Delete(r.pending, 0, len(batch))
		more = len(r.pending) > 0
		r.mu.Unlock()
	}
}

func (r *receipts) records(batch []*pb.Receipt) []*record {
	buckets := map[uint64][]*pb.Receipt{}
	for _, receipt := range batch {
		bucket := receipt.GetSequence() / receiptBucket
		buckets[bucket] = append(buckets[bucket], receipt)
	}
	records := make([]*record, 0, len(buckets))
	for bucket, receipts := range buckets {
		data, _ := proto.Marshal(&pb.Receipts{Receipts: receipts}) // Replies are made valid UTF-8.
		records = append(records, &record{subject: r.subject(bucket * receiptBucket), data: data, patient: true})
	}
	return records
}

// has reports whether a record was settled before.
func (r *receipts) has(ctx context.Context, job *record) (bool, error) {
	sequence := job.sequence
	matches := func(receipt *pb.Receipt) bool {
		return receipt.GetSequence() == sequence && receipt.GetStoredAt() == job.time.UnixNano()
	}
	r.mu.Lock()
	pending := slices.ContainsFunc(r.pending, matches)
	r.mu.Unlock()
	if pending {
		return true, nil
	}
	for after := sequence; ; {
		stored, err := r.stream.next(ctx, r.subject(sequence), after)
		if stored == nil {
			return false, err
		}
		var batch pb.Receipts
		if proto.Unmarshal(stored.data, &batch) == nil && slices.ContainsFunc(batch.GetReceipts(), matches) {
			return true, nil
		}
		after = stored.sequence
	}
}

// settledBefore asks has, where there is doubt. It fails only when ctx ends.
func (r *receipts) settledBefore(ctx context.Context, t *taken) (settled bool, err error) {
	if t.maybeSettled {
		err = r.stream.bus.persist(ctx, "read receipts", func() (err error) {
			settled, err = r.has(ctx, t.record)
			return err
		})
	}
	return settled, err
}
