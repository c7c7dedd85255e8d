package bus

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
)

// waitingPlace is the records of one kind and route in the waiting stream.
type waitingPlace struct{ kind, route string }

// waitingSample is what was read of one place.
type waitingSample struct {
	records int
	// jobs and first are by target.
	jobs  map[string]int
	first map[string]*record
}

var waitingKinds = []string{kindTimer, kindDue, kindLane, kindParked}

func (b *Backlog) waitingIn(kind string) *int {
	switch kind {
	case kindLane:
		return &b.Lanes
	case kindParked:
		return &b.Parked
	default:
		return &b.Timers
	}
}

func newWaitingSample() *waitingSample {
	return &waitingSample{jobs: map[string]int{}, first: map[string]*record{}}
}

func (w *waitingSample) add(r *record, jobs int) {
	target := cmp.Or(r.targets()...)
	w.records++
	w.jobs[target] += jobs
	w.first[target] = cmp.Or(w.first[target], r)
}

// countWaiting reads the start of the waiting stream. If more follows, the broker counts each
// place, and that count is divided among the stages as the sample is.
func (s *survey) countWaiting(ctx context.Context) error {
	samples, whole, err := s.sampleWaiting(ctx)
	if err != nil {
		return err
	}
	return s.eachRoute(ctx, func(ctx context.Context, route string) error {
		for _, kind := range waitingKinds {
			place := waitingPlace{kind, route}
			if err := s.countPlace(ctx, place, cmp.Or(samples[place], newWaitingSample()), whole); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *survey) sampleWaiting(ctx context.Context) (samples map[waitingPlace]*waitingSample, whole bool, err error) {
	waiting, lanes, read := s.bus.waiting, map[string]bool{}, 0
	samples = map[waitingPlace]*waitingSample{}
	for r, err := range waiting.scan(ctx, waiting.subject(">"), 0) {
		if read++; err != nil || read > s.sampleSize {
			return samples, false, err
		}
		tokens, jobs := waiting.tokens(r.subject), 1
		if !slices.Contains(waitingKinds, tokens[0]) {
			continue
		}
		// The head of a lane is only the ticket of a job that is counted elsewhere.
		if lane := tokens[1] + "." + tokens[2]; tokens[0] == kindLane && !lanes[lane] {
			lanes[lane], jobs = true, 0
		}
		place := waitingPlace{tokens[0], tokens[1]}
		if samples[place] == nil {
			samples[place] = newWaitingSample()
		}
		samples[place].add(r, jobs)
	}
	return samples, true, nil
}

func (s *survey) countPlace(ctx context.Context, place waitingPlace, sample *waitingSample, whole bool) error {
	waiting, total := s.bus.waiting, sample.records
	if !whole {
		first, count, err := waiting.firstAndCount(ctx, waiting.subject(place.kind, place.route, ">"))
		if first == nil || err != nil {
			return err
		}
		if total = count; sample.records == 0 {
			sample.add(first, 1)
		}
	}
	for target, first := range sample.first {
		name := StageName{place.route, target}
		s.note(name, func(b *Backlog) {
			*b.waitingIn(place.kind) += sample.jobs[target] * total / sample.records
			b.Estimated = b.Estimated || (total != sample.records && place.kind != kindParked)
		})
		if err := s.noteAge(ctx, name, waiting, first.subject, 0); err != nil {
			return err
		}
	}
	return nil
}

// countLetters comes after the streams, which tell of the stages that are no longer expected.
func (s *survey) countLetters(ctx context.Context) error {
	dead := s.bus.dead
	if s.usage.streams[dead.config.Name].Msgs > s.listedLetters {
		return s.countLettersByStage(ctx)
	}
	letters, err := dead.subjects(ctx, dead.subject(kindLetter, ">"))
	for subject := range letters {
		tokens := dead.tokens(subject)
		name := StageName{tokens[1], tokens[2]}
		if name.Target == noTarget {
			name.Target = ""
		}
		s.note(name, func(b *Backlog) { b.DeadLetters++ })
	}
	return err
}

func (s *survey) countLettersByStage(ctx context.Context) error {
	s.mu.Lock()
	if state := s.usage.streams[s.bus.dead.config.Name]; state.LastSeq != s.letters.last || state.Msgs != s.letters.records {
		s.letters = knownLetters{state.LastSeq, state.Msgs, map[StageName]int{}}
	}
	var names []StageName
	for name, backlog := range s.count.Stages {
		var known bool
		if backlog.DeadLetters, known = s.letters.counts[name]; !known {
			names = append(names, name)
		}
	}
	s.mu.Unlock()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(inspectors)
	for _, name := range names {
		group.Go(func() error {
			_, count, err := s.bus.dead.firstAndCount(ctx, s.bus.dead.subject(kindLetter, name.Route, cmp.Or(name.Target, noTarget), ">"))
			if err == nil {
				s.note(name, func(b *Backlog) { b.DeadLetters, s.letters.counts[name] = count, count })
			}
			return err
		})
	}
	return group.Wait()
}
