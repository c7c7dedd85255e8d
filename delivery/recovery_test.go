package delivery_test

import (
	"testing"

	"github.com/hookline/hookline/delivery"
	"github.com/hookline/hookline/delivery/target/targettest"
	"github.com/hookline/hookline/internal/bus/bustest"
	"github.com/hookline/hookline/internal/config"
	"github.com/hookline/hookline/internal/outbound"
	hooklinev1 "github.com/hookline/hookline/proto/hookline/v1"
)

func TestARedrivenRecoveryResolvesNoIncident(t *testing.T) {
	t.Parallel()
	pager, store, client := targettest.PagerDuty(t), bustest.New(t), outbound.New()
	t.Cleanup(client.Close)
	loaded, err := config.Parse("hookline.yaml", []byte("targets: {pager: {"+pager.Keys+"}}"), ".",
		config.Options{Needs: config.Needs{Delivery: true}, Client: client})
	if err != nil {
		t.Fatal(err)
	}
	for posts, redriven := range []*hooklinev1.Redriven{{}, nil} {
		job := result("run-1", 0)
		job.Redriven, job.GetResult().Topic, job.GetResult().Recovery = redriven, "db", hooklinev1.Recovery_RECOVERY_FULL
		receipt, err := loaded.Targets["pager"].Courier.Deliver(t.Context(), store, delivery.Extra{}, job)
		if err != nil || receipt.Skipped != (redriven != nil) || len(pager.Posts()) != posts {
			t.Errorf("redriven is %t: got %+v, %v and %+v", redriven != nil, receipt, err, pager.Posts())
		}
	}
}
