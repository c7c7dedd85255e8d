package bus

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	clusterReplicas = 3
	// joinTime lets the followers of a stream that was just made answer their leader.
	joinTime = 2 * time.Second
)

// replicas is for new streams.
func (b *Bus) replicas() int {
	switch {
	case b.cfg.Replicas > 0:
		return int(b.cfg.Replicas)
	case b.clustered.Load():
		return clusterReplicas
	default:
		return 1
	}
}

// checkReplicas is for an operator's check and not for a start, which must go on with a node down.
func (b *Bus) checkReplicas(ctx context.Context) error {
	wanted := b.replicas()
	switch {
	case wanted > 1 && !b.clustered.Load():
		return fmt.Errorf("the broker is a single server, and cannot keep %d replicas; unset HOOKLINE_NATS_REPLICAS", wanted)
	case wanted < clusterReplicas:
		b.log.Warn().Int("replicas", wanted).Msg("with fewer than three replicas, the loss of one server stops hookline; use a cluster of three")
	}
	list, err := b.listStreams(ctx)
	if slices.ContainsFunc(list.Streams, lacksAReplica) && sleep(ctx, joinTime) == nil {
		list, err = b.listStreams(ctx)
	}
	if err != nil {
		return fmt.Errorf("list the streams: %w", err)
	}
	var few, down []string
	for _, info := range list.Streams {
		if info.Config.Replicas < wanted {
			few = append(few, info.Config.Name)
		} else if lacksAReplica(info) {
			down = append(down, info.Config.Name)
		}
	}
	switch {
	case len(list.Missing) > 0:
		return leaderless(list.Missing)
	case len(few) > 0:
		return fmt.Errorf("fewer than %d replicas are kept of %s; raise each with `nats stream edit NAME --replicas %[1]d`", wanted, someOf(few))
	case len(down) > 0:
		return fmt.Errorf("a replica is out of reach for %s; bring its node back before any other stops", someOf(down))
	}
	return nil
}

// lacksAReplica counts a stream's leader, and the followers that it hears from.
func lacksAReplica(info *jetstream.StreamInfo) bool {
	count := 1
	if info.Cluster != nil {
		for _, peer := range info.Cluster.Replicas {
			// One that only lags, as any does under load, is not current either.
			if !peer.Offline && (peer.Current || peer.Active > 0 && peer.Active < requestTimeout) {
				count++
			}
		}
	}
	return count < info.Config.Replicas
}

func someOf(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
