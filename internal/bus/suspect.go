package bus

import (
	"context"
	"math"
	"strconv"

	"golang.org/x/sync/semaphore"

	"github.com/hookline/hookline/internal/fault"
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

var errGuilty = fault.New(fault.Permanent, fault.Crashed, "the process died %d times while it ran this job alone", guiltyDeaths)

// company is who may work beside a job.
type company int

const (
	withAll company = iota
	// withOtherRoutes is for a suspect, which most often was only a bystander.
	withOtherRoutes
	// withNobody is for one whose process has died again, with the rest of its route standing by.
	withNobody
)

// floor is where jobs run side by side, and a suspect alone.
type floor struct {
	// route is for one stage of one route, and process for that stage of all routes.
	route, process *semaphore.Weighted
	// dock is shared by all, so that two suspects cannot frame each other.
	dock *semaphore.Weighted
}

type place struct {
	in   *semaphore.Weighted
	size int64
}

func (f floor) enter(ctx context.Context, company company) (leave func(), err error) {
	switch company {
	case withOtherRoutes:
		return occupy(ctx, place{f.dock, 1}, place{f.route, wholeFloor}, place{f.process, 1})
	case withNobody:
		return occupy(ctx, place{f.dock, 1}, place{f.process, wholeFloor})
	default:
		return occupy(ctx, place{f.route, 1}, place{f.process, 1})
	}
}

// occupy takes all places, in order, or none.
func occupy(ctx context.Context, places ...place) (leave func(), err error) {
	held := 0
	leave = func() {
		for _, p := range places[:held] {
			p.in.Release(p.size)
		}
	}
	for ; held < len(places); held++ {
		if err := places[held].in.Acquire(ctx, places[held].size); err != nil {
			leave()
			return nil, err
		}
	}
	return leave, nil
}

// companyOf fails only when ctx ends.
func (b *Bus) companyOf(ctx context.Context, suspect string) (company, error) {
	var suspicion pb.Suspicion
	err := b.persist(ctx, "read about a suspect job", func() error {
		_, err := b.ReadState(ctx, suspect, &suspicion)
		return err
	})
	if suspicion.GetDeaths() > 0 {
		return withNobody, err
	}
	return withOtherRoutes, err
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
