package kafka

import "github.com/twmb/franz-go/pkg/kgo"

// The client stops a partition at a batch that is too large to inflate, and tells one poll of it. If a
// new leader or a rebalance makes it drop that fetch first, nobody is told, and the partition stays
// stopped. Only a new member reads it again.

// stallLooks is how many looks the reader has to bring word of such a batch.
const stallLooks = 2

// OnFetchBatchRead makes it a [kgo.HookFetchBatchRead].
func (m *member) OnFetchBatchRead(_ kgo.BrokerMetadata, topic string, partition int32, batch kgo.FetchBatchMetrics) {
	if batch.NumRecords > 0 || batch.CompressionType == 0 {
		return
	}
	if owned := m.claims.of(topic, partition); owned != nil {
		owned.looksLeft.Store(stallLooks)
	}
}

// stalled counts one look, and reports whether a partition has had its last.
func (c *claims) stalled() (found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, owned := range c.owned {
		if left := owned.looksLeft.Load(); left > 0 && owned.looksLeft.CompareAndSwap(left, left-1) {
			found = found || left == 1
		}
	}
	return found
}
