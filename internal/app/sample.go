package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/hookline/hookline/internal/admin"
	"github.com/hookline/hookline/internal/config"
)

// RouteURL is a route's webhook address.
func (s Settings) RouteURL(name string) string {
	return strings.TrimSuffix(s.WebhookBase(), "/") + "/webhooks/" + name
}

// SendSample signs a sample as the route's sender would, and posts it to the webhook port.
func (s Settings) SendSample(ctx context.Context, route *config.Route, sample admin.Sample) (admin.SampleAnswer, error) {
	client, err := s.OwnClient()
	if err != nil {
		return admin.SampleAnswer{}, err
	}
	sample = completeSample(route, sample)
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.RouteURL(route.Name), strings.NewReader(sample.Payload))
	if err != nil {
		return admin.SampleAnswer{}, fmt.Errorf("HOOKLINE_WEBHOOK_URL: %w", err)
	}
	request.Header = route.Ingress.Sign([]byte(sample.Payload), sample.Event)
	response, err := client.Do(request)
	if err != nil {
		return admin.SampleAnswer{}, fmt.Errorf("%w; start the ingress role, or set HOOKLINE_WEBHOOK_URL to where it is", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	return admin.SampleAnswer{Status: response.StatusCode, Body: strings.TrimSpace(string(body))}, err
}

// SampleEvent is the event type of a sample that names none: one that the route takes.
func SampleEvent(route *config.Route) string {
	if listed := route.Config.Router.Events; len(listed) > 0 {
		return listed[0]
	}
	return "test"
}

func completeSample(route *config.Route, sample admin.Sample) admin.Sample {
	sample.Event = cmp.Or(sample.Event, SampleEvent(route))
	if sample.Payload == "" {
		// The id keeps a second sample from being a duplicate, where the content identifies an event.
		payload, _ := json.Marshal(struct {
			Test      bool   `json:"test"`
			ID        string `json:"id"`
			EventType string `json:"event_type"`
			Message   string `json:"message"`
		}{true, rand.Text(), sample.Event, "Hello from hookline webhook test"})
		sample.Payload = string(payload)
	}
	return sample
}
