package kafka

import (
	"encoding/hex"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A commit names its topic by name, so a late one may land on a new topic of that name, and would skip
// its first records. Each commit therefore carries the id of the topic that it counts for.

func (v *view) stampPrefix() string { return "hookline:" + v.clusterID + ":" }

func (v *view) stampOf(topic string) string {
	if t := v.topics[topic]; t != nil && t.id != [16]byte{} {
		return v.stampPrefix() + hex.EncodeToString(t.id[:])
	}
	return ""
}

func (v *view) stamp(request *kmsg.OffsetCommitRequest) error {
	for _, topic := range request.Topics {
		for i := range topic.Partitions {
			topic.Partitions[i].Metadata = new(v.stampOf(topic.Topic))
		}
	}
	return nil
}

// outdated lists the commits for earlier topics. One that a tool has made, or has copied from another cluster, is trusted.
func (v *view) outdated(commits *kmsg.OffsetFetchResponse) map[partitionID]bool {
	found := map[partitionID]bool{}
	for _, topic := range commits.Topics {
		for _, partition := range topic.Partitions {
			if stamp := partition.Metadata; stamp != nil && strings.HasPrefix(*stamp, v.stampPrefix()) && *stamp != v.stampOf(topic.Topic) {
				found[partitionID{topic.Topic, partition.Partition}] = true
			}
		}
	}
	return found
}
