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
	view    *bucketView
	writing sync.WaitGroup
}

type receiptKey struct {
	sequence uint64
	storedAt int64
}

func keyOf(receipt *pb.Receipt) receiptKey {
	return receiptKey{receipt.GetSequence(), receipt.GetStoredAt()}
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

// bucketView is what has been read of a bucket, so that a backlog in doubt reads each record once.
// The lock of its receipts guards it.
type bucketView struct {
	subject string
	settled map[receiptKey]bool
	// after and storedAt are those of the last record that was read.
	after    uint64
	storedAt time.Time
}

// has reports whether a record was settled before.
func (r *receipts) has(ctx context.Context, job *record) (bool, error) {
	key := receiptKey{job.sequence, job.time.UnixNano()}
	r.mu.Lock()
	// A job that is later than the view may be in a stream that was made again.
	if subject := r.subject(job.sequence); r.view == nil || r.view.subject != subject || job.time.After(r.view.storedAt) {
		r.view = &bucketView{subject: subject, settled: map[receiptKey]bool{}, after: job.sequence / receiptBucket * receiptBucket}
	}
	view, after := r.view, r.view.after
	settled := view.settled[key] || slices.ContainsFunc(r.pending, func(receipt *pb.Receipt) bool { return keyOf(receipt) == key })
	r.mu.Unlock()

	for !settled {
		stored, err := r.stream.next(ctx, view.subject, after)
		if stored == nil {
			return false, err
		}
		r.mu.Lock()
		view.add(stored)
		settled, after = view.settled[key], view.after
		r.mu.Unlock()
	}
	return true, nil
}

func (v *bucketView) add(stored *record) {
	if stored.sequence <= v.after {
		return
	}
	var batch pb.Receipts
	_ = proto.Unmarshal(stored.data, &batch) // A corrupt one vouches for nothing.
	for _, receipt := range batch.GetReceipts() {
		v.settled[keyOf(receipt)] = true
	}
	v.after, v.storedAt = stored.sequence, stored.time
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
