package bus

import (
	"context"
	"iter"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const (
	// auditEntries is how many of the latest entries are kept.
	auditEntries = 10_000
	headerAudit  = "Hl-Audit" // an AuditEntry, in base64
)

// AuditLog records who changed what. Its stream is the only one that drops its oldest records.
type AuditLog struct{ stream *stream }

// NewAuditLog makes its stream on first use.
func (b *Bus) NewAuditLog() *AuditLog {
	config := streamConfig("HOOKLINE_AUDIT", "hookline.audit")
	config.MaxMsgs = auditEntries
	return &AuditLog{b.newStream(config)}
}

// Add stores an entry, with its texts cut to size.
func (l *AuditLog) Add(ctx context.Context, entry *pb.AuditEntry) error {
	entry = proto.CloneOf(entry)
	entry.Who, entry.Detail = cut(entry.GetWho(), maxReplyBytes), cut(entry.GetDetail(), maxErrorBytes)
	r := &record{subject: l.stream.subject("entry")}
	if err := r.setSummary(headerAudit, entry); err != nil {
		return err
	}
	_, err := l.stream.put(ctx, r)
	return err
}

// Entries yields the log from a time on, oldest first.
func (l *AuditLog) Entries(ctx context.Context, since time.Time) iter.Seq2[*pb.AuditEntry, error] {
	return func(yield func(*pb.AuditEntry, error) bool) {
		for r, err := range l.stream.scan(ctx, l.stream.subject(">"), 0) {
			entry := &pb.AuditEntry{}
			if err == nil {
				err = r.summary(headerAudit, entry)
			}
			if err == nil && entry.GetAt().AsTime().Before(since) {
				continue
			}
			if !yield(entry, err) || err != nil {
				return
			}
		}
	}
}
