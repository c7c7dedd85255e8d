package bus

import (
	"context"
	"math"
	"strconv"

	"golang.org/x/sync/semaphore"

	pb "github.com/hookline/hookline/proto/hookline/v1"
)

const (
	// suspectDeliveries is reached by a job that was in hand at two deaths of a process. A deploy
	// does not count, since it hands jobs back as their next generation.
	suspectDeliveries = 3
	// guiltyDeaths is how often a process must die with the job running alone.
	guiltyDeaths = 3
	wholeFloor   = math.MaxInt32
)

// floor is where the jobs of one stage run side by side, and a suspect alone.
type floor struct {
	places *semaphore.Weighted
	// dock is shared by both stages, so that two suspects cannot frame each other.
	dock *semaphore.Weighted
}

func (f floor) enter(ctx context.Context, alone bool) (leave func(), err error) {
	if !alone {
		if err := f.places.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		return func() { f.places.Release(1) }, nil
	}
	if err := f.dock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := f.places.Acquire(ctx, wholeFloor); err != nil {
		f.dock.Release(1)
		return nil, err
	}
	return func() {
		f.places.Release(wholeFloor)
		f.dock.Release(1)
	}, nil
}

func suspectKey(consumer string, r *record) string {
	return "suspect." + hashToken(consumer, r.subject, strconv.FormatUint(r.sequence, 10))
}

// accuse counts a death in advance, to be struck out if the process lives. It reports whether the
// job has killed enough processes already.
func (b *Bus) accuse(ctx context.Context, key string) (guilty bool, err error) {
	var suspicion pb.Suspicion
	err = b.UpdateState(ctx, key, &suspicion, func() bool {
		guilty = suspicion.GetDeaths() >= guiltyDeaths
		suspicion.Deaths++
		return !guilty
	})
	return guilty, err
}
