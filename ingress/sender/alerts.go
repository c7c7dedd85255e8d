package sender

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

// startGrain is how coarsely an alert's start counts. Peers get the same start from Prometheus, but
// may keep it less precisely. It is small because a copy taken for news only costs a run, while a
// re-fire taken for a copy is lost.
const startGrain = time.Second

// alertGroup sums up what Alertmanager's or Grafana's peers agree on: the group, and each alert's
// labels, status and start. URLs, annotations, values, end times and the alerts' order are left out.
func alertGroup(payload []byte) digest {
	var group, alerts []digest
	gjson.ParseBytes(payload).ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "receiver", "groupKey", "orgId", "truncatedAlerts":
			group = append(group, pair(name.Str, scalar(value)))
		case "alerts":
			for _, alert := range value.Array() {
				if !alert.Get("labels").IsObject() {
					alerts = nil
					break
				}
				alerts = append(alerts, oneAlert(alert))
			}
		}
		return true
	})
	if len(alerts) == 0 {
		// A custom template: nothing is known of its fields.
		return wholePayload(payload)
	}
	return unordered(append(group, alerts...))
}

func oneAlert(alert gjson.Result) digest {
	var facts []digest
	alert.ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "status", "fingerprint":
			facts = append(facts, pair(name.Str, scalar(value)))
		case "startsAt":
			facts = append(facts, pair(name.Str, roughly(scalar(value))))
		case "labels":
			value.ForEach(func(label, text gjson.Result) bool {
				facts = append(facts, pair("labels."+label.Str, scalar(text)))
				return true
			})
		}
		return true
	})
	return unordered(facts)
}

// roughly rounds rather than truncates, because Grafana evaluates on the grain's very edges.
func roughly(timestamp string) string {
	at, err := time.Parse(time.RFC3339, timestamp)
	if err != nil {
		return timestamp
	}
	return strconv.FormatInt(at.Round(startGrain).Unix(), 10)
}

func pair(name, value string) digest {
	text := binary.AppendUvarint(make([]byte, 0, 256), uint64(len(name)))
	return sha256.Sum256(append(append(text, name...), value...))
}

func unordered(parts []digest) digest {
	slices.SortFunc(parts, func(a, b digest) int { return bytes.Compare(a[:], b[:]) })
	text := make([]byte, 0, 16*sha256.Size)
	for _, part := range parts {
		text = append(text, part[:]...)
	}
	return sha256.Sum256(text)
}
