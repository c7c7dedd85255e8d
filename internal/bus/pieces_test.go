package bus

import (
	"errors"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
)

func TestAJobThatLacksAPieceIsCorrupt(t *testing.T) {
	t.Parallel()
	events := open(t, Config{}).route(route).events
	head, job := &record{subject: events.subject(kindJob, "large")}, event("large", strings.Repeat("x", 2*maxPiece))
	sequence, err := events.putJob(t.Context(), head, job)
	must(t, err)
	read, err := events.readJob(t.Context(), head)
	if must(t, err); !proto.Equal(read, job) {
		t.Fatal("the job was changed on its way")
	}
	must(t, events.remove(t.Context(), &record{sequence: sequence - 1}))
	if _, err := events.readJob(t.Context(), head); !errors.Is(err, errCorrupt) {
		t.Errorf("got %v", err)
	}
}
