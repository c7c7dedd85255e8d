package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const (
	// maxInline is far below the broker's usual max_payload, so that a full pull stays small.
	maxInline = 128 << 10
	maxPiece  = 1 << 20
	// headerRoom is what a message keeps free for its headers.
	headerRoom = 16 << 10
	// orphanAge is when pieces without a head are given up. No write takes that long.
	orphanAge = 2 * time.Minute
	// recordOverhead is about what subject, headers and framing add to a job on disk.
	recordOverhead = 320
)

var errCorrupt = errors.New("the stored record cannot be read")

// record is a message in a stream.
type record struct {
	subject string
	header  nats.Header
	data    []byte

	// A write with a guard succeeds only if the last record under that filter has the sequence
	// `replaces`; zero means that there is none.
	guard    string
	replaces uint64
	// patient lets the write wait for a larger batch.
	patient bool

	// Known once it is stored.
	sequence uint64
	time     time.Time
}

func (r *record) set(key, value string) {
	if r.header == nil {
		r.header = make(nats.Header, 4)
	}
	r.header.Set(key, value)
}

func (r *record) setTime(key string, t time.Time) { r.set(key, strconv.FormatInt(t.UnixMilli(), 10)) }

// number reads a numeric header, and gives zero if it is absent.
func (r *record) number(key string) int64 {
	n, _ := strconv.ParseInt(cmp.Or(r.header.Get(key), "0"), 10, 64)
	return n
}

func (r *record) timeIn(key string) time.Time { return time.UnixMilli(r.number(key)) }

func (r *record) targets() []string {
	return strings.FieldsFunc(r.header.Get(headerTargets), func(c rune) bool { return c == ',' })
}

// setSummary puts a message in a header, where a scan can read it.
func (r *record) setSummary(key string, summary proto.Message) error {
	data, err := proto.Marshal(summary)
	r.set(key, base64.StdEncoding.EncodeToString(data))
	return err
}

func (r *record) summary(key string, into proto.Message) error {
	data, err := base64.StdEncoding.DecodeString(r.header.Get(key))
	if err == nil {
		err = proto.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", r.subject, err)
	}
	return nil
}

// message is for the one goroutine that sends the record.
func (r *record) message() *nats.Msg {
	if r.guard != "" {
		r.set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(r.replaces, 10))
		if r.guard != r.subject {
			r.set(jetstream.ExpectedLastSubjSeqSubjHeader, r.guard)
		}
	}
	return &nats.Msg{Subject: r.subject, Header: r.header, Data: r.data}
}

// putJob stores a job as the body of head. A large one is stored in pieces first, so that a head
// never lacks them.
func (s *stream) putJob(ctx context.Context, head *record, job *pb.Job) (uint64, error) {
	data, err := proto.Marshal(job)
	if err != nil {
		return 0, fmt.Errorf("encode the job: %w", err)
	}
	if len(job.GetTargets()) > 0 {
		head.set(headerTargets, strings.Join(job.GetTargets(), ","))
	}
	head.markMember(job)
	pieceSize := min(maxPiece, int(s.bus.control.Conn().MaxPayload())-headerRoom)
	if pieceSize <= 0 {
		return 0, nats.ErrDisconnected
	}
	if len(data) <= min(maxInline, pieceSize) {
		head.data = data
		return s.put(ctx, head)
	}

	pieces := s.subject(kindPiece, job.GetRoute(), rand.Text())
	for part := range slices.Chunk(data, pieceSize) {
		piece := &record{subject: pieces, data: part}
		piece.set(headerHead, cmp.Or(head.guard, head.subject))
		if _, err := s.put(ctx, piece); err != nil {
			return 0, err
		}
	}
	head.set(headerPieces, pieces)
	head.set(headerSize, strconv.Itoa(len(data)))
	sequence, err := s.put(ctx, head)
	if errors.Is(err, errTaken) {
		_ = s.purge(ctx, jetstream.WithPurgeSubject(pieces)) // Else they are swept later.
	}
	return sequence, err
}

// putOnce stores a job unless an earlier try has.
func (s *stream) putOnce(ctx context.Context, head *record, job *pb.Job) error {
	head.guard = cmp.Or(head.guard, head.subject)
	if _, err := s.putJob(ctx, head, job); !errors.Is(err, errTaken) {
		return err
	}
	return nil
}

// readJob is the inverse of putJob.
func (s *stream) readJob(ctx context.Context, head *record) (*pb.Job, error) {
	data := head.data
	if pieces := head.header.Get(headerPieces); pieces != "" {
		var err error
		if data, err = s.readPieces(ctx, pieces, int(head.number(headerSize))); err != nil {
			return nil, err
		}
	}
	job := &pb.Job{}
	if err := proto.Unmarshal(data, job); err != nil {
		return nil, fmt.Errorf("%w: %w", errCorrupt, err)
	}
	if job.GetWork() == nil {
		return nil, fmt.Errorf("%w: it holds neither an event nor a result", errCorrupt)
	}
	return job, nil
}

// readJobOrRemains reads a job however long that takes, and returns none only when ctx ends. For a
// corrupt record it returns errCorrupt, and a job that keeps the raw bytes for a dead letter.
func (s *stream) readJobOrRemains(ctx context.Context, head *record, route string) (job *pb.Job, corrupt error) {
	_ = s.bus.persist(ctx, "read a job", func() (err error) {
		if job, err = s.readJob(ctx, head); errors.Is(err, errCorrupt) {
			job, corrupt, err = &pb.Job{
				RunId: hashToken(head.subject, strconv.FormatUint(head.sequence, 10)),
				Route: route,
				Work:  &pb.Job_Event{Event: &pb.Event{Payload: head.data}},
			}, err, nil
		}
		return err
	})
	return job, corrupt
}
