package app

import (
	"github.com/hookline/hookline/agentworker"
	"github.com/hookline/hookline/internal/bus"
	"github.com/hookline/hookline/internal/config"
	pb "github.com/hookline/hookline/proto/hookline/v1"
)

// grouping needs no agent, so a delivery process can send notices while no worker runs.
func grouping(cfg *config.Config, route *config.Route) bus.Grouping {
	terms, notice := route.Meaning.Grouping(), route.Meaning.Notice()
	made := bus.Grouping{
		Route: route.Name, Expected: route.Meaning.Coalesces() || notice != nil,
		Window: terms.Window, MaxWait: terms.MaxWait, MaxSize: terms.MaxSize,
	}
	if notice != nil {
		made.NoticeAfter = notice.After
		made.Notice = func(job *pb.Job, members []*pb.Member) bus.Outcome {
			if result := agentworker.LateNotice(route.Meaning, job, members); result != nil {
				return addressed(cfg, route, job, result)
			}
			return bus.Outcome{}
		}
	}
	return made
}
