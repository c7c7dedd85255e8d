package bus

import (
	"testing"
	"time"
)

func TestARestEndsOnceHalfTheRoomIsGone(t *testing.T) {
	t.Parallel()
	r := restAfter(time.Now().Add(-time.Hour))
	if !r.lastsWith(80) || !r.lastsWith(100) || !r.lastsWith(50) {
		t.Error("it ended with half of the room left")
	}
	if r.lastsWith(49) {
		t.Error("it lasts while the room runs out")
	}
	if !restAfter(time.Now().Add(-time.Hour)).lastsWith(0) {
		t.Error("a route that stays full is scanned without a pause")
	}
}
