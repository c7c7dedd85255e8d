//go:build scale

package bus

import (
	"strconv"
	"testing"
	"time"
)

func TestANewIngressReadsFourMillionArchivedIDs(t *testing.T) {
	const count = 4_000_000
	buses := fleet(t, 2)
	keeper, ingress := buses[0], buses[1]
	page, now := make([]archivedID, idsPerPage), time.Now()
	for first := 0; first < count; first += idsPerPage {
		for i := range page {
			page[i] = archivedID{key: idKeyOf(hashToken(strconv.Itoa(first + i))), accepted: now, until: now.Add(retention)}
		}
		must(t, keeper.route(route).putPage(t.Context(), page))
	}

	timed := func(do func()) time.Duration {
		began := time.Now()
		do()
		return time.Since(began)
	}
	t.Log("read in", timed(func() { must(t, ingress.ReadArchives(t.Context())) }))
	var old []string
	for i := range 1000 {
		old = append(old, strconv.Itoa(i*7919%1000*(count/1000)))
	}
	t.Log("a duplicate takes", timed(func() { wantDuplicates(t, ingress, old...) })/1000)
	t.Log("a new event takes", timed(func() { accept(t, ingress, ids(1000)...) })/1000)
	t.Log("a story takes", timed(func() {
		history, err := ingress.History(t.Context())
		must(t, err)
		_, _, err = history.Footprints(t.Context(), "", "unknown")
		must(t, err)
	}))
	if ingress.index.size() != count {
		t.Errorf("the index has %d ids", ingress.index.size())
	}
}
