//go:build scale

package bus

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hookline/hookline/internal/natstest"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// TestLooksAtAMillionJobs logs its times, and checks the counts.
func TestLooksAtAMillionJobs(t *testing.T) {
	const routes, million, batch = 200, 1_000_000, 5000
	for _, place := range []string{"events", "results", "lanes", "spread"} {
		t.Run(place, func(t *testing.T) {
			b := open(t, external(natstest.New(t, natstest.Options{NoSync: true}).URL()))
			var expected []StageName
			var stages []Stage
			for i := range routes {
				name := fmt.Sprint("route-", i)
				expected = append(expected, StageName{name, ""}, StageName{name, "chat"})
				stages = append(stages, Stage{Route: name, Slots: 8}, Stage{Route: name, Target: "chat", Slots: 8})
			}
			pauses, workers := b.NewPauses(), b.StartWorkers()
			t.Cleanup(func() { workers.Stop(t.Context()) })
			_, err := pauses.Update(t.Context(), func(all *pb.Pauses) bool {
				all.Routes = map[string]*pb.Pause{}
				for _, name := range expected {
					all.Routes[name.Route] = &pb.Pause{}
				}
				return true
			})
			must(t, err)
			pauses.Govern(workers, stages)
			must(t, workers.AnswerRollCalls())
			for _, name := range expected[len(expected)-2:] {
				eventually(t, "the consumers", func() bool {
					consumers, _ := b.route(name.Route).results.durables(t.Context())
					return len(consumers) > 0
				})
			}

			for from := 0; from < million; from += batch {
				name := "route-0"
				if place == "spread" {
					name = fmt.Sprint("route-", from/batch%routes)
				}
				fillPlace(t, b, place, name, from, batch)
			}
			timeCensus(t, b, expected, million, place)
			timeHistory(t, b, place == "events")
		})
	}
}

func timeCensus(t *testing.T, b *Bus, expected []StageName, stored int, place string) {
	census := b.NewCensus()
	for look, estimated := 1, true; estimated && look <= 40; look++ {
		began := time.Now()
		count, err := census.Take(t.Context(), expected)
		must(t, err)
		total := 0
		estimated = false
		for _, backlog := range count.Stages {
			total, estimated = total+backlog.Total(), estimated || backlog.Estimated
		}
		t.Logf("count %d: %d jobs, estimated %t, in %s", look, total, estimated, time.Since(began))
		if total < stored*99/100 || total > stored {
			t.Fatal("the count is off")
		}
		estimated = estimated && (place != "lanes" || look < 2)
	}
}

func fillPlace(t *testing.T, b *Bus, place, route string, from, count int) {
	t.Helper()
	jobs, lane := make([]*pb.Job, count), make([]*record, count)
	for i := range jobs {
		job := event(fmt.Sprint("id-", from+i), strings.Repeat("x", 100))
		if job.Route = route; place == "lanes" {
			job.OrderKey = fmt.Sprint(i % 10)
			lane[i] = withJob(t, &record{subject: b.laneSubject(job, job.GetRunId()+"."+tagOf(job))}, job)
		} else if place != "events" {
			job = resultOf(job, Outcome{Result: &pb.Result{Text: strings.Repeat("x", 100)}, Targets: []string{"chat"}})
		}
		jobs[i] = job
	}
	if place == "lanes" {
		must(t, b.waiting.putAll(t.Context(), lane))
	} else {
		storeAll(t, b, jobs)
	}
}

func timeHistory(t *testing.T, b *Bus, list bool) {
	t.Helper()
	began := time.Now()
	history, err := b.History(t.Context())
	must(t, err)
	found, _, err := history.Footprints(t.Context(), "", "id-500000")
	if t.Logf("one id, in %s", time.Since(began)); err != nil || len(found) != 1 {
		t.Fatalf("found %d: %v", len(found), err)
	}
	if !list {
		return
	}
	for _, until := range []time.Time{{}, found[0].StoredAt} {
		began, listed := time.Now(), 0
		for accepted, err := range history.Latest(t.Context(), "", time.Time{}, until) {
			if must(t, err); accepted.Job == nil {
				continue
			}
			_, err = history.Follow(t.Context(), accepted)
			must(t, err)
			if listed++; listed == 20 {
				break
			}
		}
		t.Logf("the latest %d before %s, in %s", listed, until, time.Since(began))
	}
}
