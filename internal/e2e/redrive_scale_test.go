//go:build scale

package e2e

import (
	"testing"
	"time"

	"github.com/hookline/hookline/internal/natstest"
)

func drainAtScale(t *testing.T, count int, external bool) drainFigures {
	f := newFleet(t, redriveRoutes)
	f.setenv("HOOKLINE_STORE_BYTES=20GB", "HOOKLINE_ACK_WAIT=20s")
	if external {
		f.useBroker(natstest.Options{})
	}
	took := f.drain(count)
	t.Logf("%d letters: summary %s, filtered list %s, redrive %s, peak heap %.0f MB", count,
		took.summary.Round(time.Millisecond), took.list.Round(time.Millisecond), took.redrive.Round(time.Millisecond), took.peakHeap/1e6)
	return took
}

func wantWithinBounds(t *testing.T, took drainFigures, factor time.Duration) {
	t.Helper()
	if took.summary > factor*time.Second || took.list > factor*time.Second || took.redrive > factor*30*time.Second {
		t.Errorf("want %s for the summary and the list, and %s for the redrive", factor*time.Second, factor*30*time.Second)
	}
}

func TestFortyThousandLettersDrainOnTheEmbeddedBroker(t *testing.T) {
	wantWithinBounds(t, drainAtScale(t, 40_000, false), 1)
}

// The broker is external, so that the heap is hookline's alone.
func TestTenTimesTheLettersDrainInTenTimesTheTimeAndFlatMemory(t *testing.T) {
	var small, large drainFigures
	t.Run("40000", func(t *testing.T) {
		small = drainAtScale(t, 40_000, true)
		wantWithinBounds(t, small, 1)
	})
	t.Run("400000", func(t *testing.T) {
		large = drainAtScale(t, 400_000, true)
		wantWithinBounds(t, large, 10)
		if small.peakHeap > 0 && large.peakHeap > 2*small.peakHeap {
			t.Error("the heap has more than doubled")
		}
	})
}

func TestARedriveOfFortyThousandGoesOnAfterKill9(t *testing.T) {
	t.Logf("%d deliveries were repeated", newFleet(t, redriveRoutes).killMidRedrive(40_000, 5000, 5))
}
