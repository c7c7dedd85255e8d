package kafka

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// The outcomes of a record, beside the reasons for which a route ignores any event.
const (
	accepted   = "accepted"
	duplicate  = "duplicate"
	deadLetter = "dead_letter"
	tombstone  = "tombstone"
	ownResult  = "own_result"
)

type metrics struct {
	records, unresolvedKeys, lost, commitFailures *prometheus.CounterVec
	lag, up, paused                               *prometheus.GaugeVec
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: "hookline_kafka_" + name, Help: help}, append(labels, "route"))
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: "hookline_kafka_" + name, Help: help}, append(labels, "route"))
	}
	return &metrics{
		records:        counter("records_total", "Kafka records by what became of them.", "outcome"),
		unresolvedKeys: counter("dedupe_key_unresolved_total", "Records whose dedupe_key did not resolve, so that their position was used."),
		lost:           counter("lost_offsets_total", "Offsets that Kafka deleted before they were read."),
		commitFailures: counter("commit_failures_total", "Offset commits that failed, and are made up for by the next."),
		lag:            gauge("lag", "Offsets after the group's commit. Every replica reports the whole group's.", "topic", "partition"),
		up:             gauge("up", "1 while the route's topics can be read."),
		paused:         gauge("paused", "1 while records wait for room, the rate limit or the broker."),
	}
}

// routeMetrics is one route's.
type routeMetrics struct {
	records                              *prometheus.CounterVec
	unresolvedKeys, lost, commitFailures prometheus.Counter
	lag                                  *prometheus.GaugeVec
	up, paused                           prometheus.Gauge

	// lagging is the partitions that lag has a series for. Only the consumer's goroutine uses it.
	lagging map[partitionID]bool
}

func (m *metrics) of(route string) routeMetrics {
	label := prometheus.Labels{"route": route}
	made := routeMetrics{
		records: m.records.MustCurryWith(label), lag: m.lag.MustCurryWith(label), up: m.up.With(label), paused: m.paused.With(label),
		unresolvedKeys: m.unresolvedKeys.With(label), lost: m.lost.With(label), commitFailures: m.commitFailures.With(label),
	}
	// An alert on a rise needs the zero before it.
	made.records.WithLabelValues(accepted)
	made.records.WithLabelValues(deadLetter)
	return made
}

func (m *metrics) forget(route string) {
	for _, vector := range []*prometheus.MetricVec{
		m.records.MetricVec, m.unresolvedKeys.MetricVec, m.lost.MetricVec, m.commitFailures.MetricVec,
		m.lag.MetricVec, m.up.MetricVec, m.paused.MetricVec,
	} {
		vector.DeletePartialMatch(prometheus.Labels{"route": route})
	}
}

func setFlag(gauge prometheus.Gauge, on bool) {
	if on {
		gauge.Set(1)
	} else {
		gauge.Set(0)
	}
}

// setLag returns the sum, or nil if a part of it is unknown. A lag that is unknown has no series.
func (m *routeMetrics) setLag(seen *view) (total *int64) {
	known := map[partitionID]bool{}
	if seen != nil {
		total = m.setKnownLag(seen, known)
	}
	for id := range m.lagging {
		if !known[id] {
			m.lag.DeleteLabelValues(id.topic, strconv.Itoa(int(id.number)))
		}
	}
	m.lagging = known
	return total
}

func (m *routeMetrics) setKnownLag(seen *view, known map[partitionID]bool) *int64 {
	var total int64
	for name, topic := range seen.topics {
		for number, span := range topic.partitions {
			if topic.err == nil {
				m.lag.WithLabelValues(name, strconv.Itoa(int(number))).Set(float64(span.lag()))
				total, known[partitionID{name, number}] = total+span.lag(), true
			}
		}
	}
	if len(known) < seen.partitions() {
		return nil
	}
	return &total
}
