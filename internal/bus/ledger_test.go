package bus

import (
	"context"
	"errors"
	"testing"
)

func TestAMeasurementCountsTheWritesOnTheirWay(t *testing.T) {
	t.Parallel()
	b := open(t, Config{StoreBytes: 10 << 20})
	for _, c := range []struct {
		reserve func(context.Context, string, int64) (reservation, error)
		most    int64
		refusal error
	}{{b.ledger.reserve, 5 << 20, ErrFull}, {b.ledger.reserveDead, 1 << 20, errDeadLettersFull}} {
		room, err := c.reserve(t.Context(), route, c.most)
		must(t, err)
		must(t, b.ledger.renew(t.Context()))
		if _, err := c.reserve(t.Context(), route, c.most); !errors.Is(err, c.refusal) {
			t.Errorf("the same room was given twice, with %v", err)
		}
		room.end(context.Canceled)
		_, err = c.reserve(t.Context(), route, c.most)
		must(t, err)
	}
}
