package model

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/tidwall/gjson"

	"github.com/hookline/hookline/internal/fault"
	"github.com/hookline/hookline/internal/outbound"
)

// This file holds what OpenAI's APIs share: addressing, errors and the list of models.

const openAIBaseURL = "https://api.openai.com/v1"

// openAIOptions are for the SDK's single services. openai.NewClient would add the OPENAI_*
// variables, and so send an ambient key to whatever base_url names.
func openAIOptions(cfg Config, endpoint *outbound.Endpoint) []option.RequestOption {
	options := []option.RequestOption{
		option.WithHTTPClient(endpoint),
		option.WithBaseURL(cfg.BaseURL.Reveal()),
		option.WithAPIKey(cfg.APIKey.Reveal()),
		option.WithMaxRetries(0),
	}
	// The SDK drops the base's query, where gateways take an API version.
	base := endpoint.URL()
	for key, values := range base.Query() {
		for _, value := range values {
			options = append(options, option.WithQueryAdd(key, value))
		}
	}
	return options
}

func listOpenAIModels(ctx context.Context, endpoint *outbound.Endpoint, options []option.RequestOption) error {
	var body []byte
	models := openai.NewModelService(options...)
	if _, err := models.List(ctx, option.WithResponseBodyInto(&body)); err != nil {
		return err
	}
	if !gjson.ValidBytes(body) {
		return notTheAPI(endpoint, "a list of models", body)
	}
	return nil
}

// notTheAPI is a 2xx from something else, such as a login page. No event is to blame for it.
func notTheAPI(endpoint *outbound.Endpoint, wanted string, body []byte) error {
	return fault.New(fault.Hold, fault.Unavailable, "%s did not answer with %s, so check base_url: %q",
		endpoint.Host(), wanted, endpoint.Excerpt(string(body)))
}

// openAIProblem reads the errors of OpenAI, and of the servers that imitate it each in its own way.
func openAIProblem(reply outbound.Reply) outbound.Problem {
	status := reply.Status
	report := gjson.GetBytes(reply.Body, "error")
	if status/100 == 2 {
		// A gateway that has already sent its status reports in the body, or in the choice.
		if !reported(report) {
			report = gjson.GetBytes(reply.Body, "choices.0.error")
		}
		if !reported(report) {
			return outbound.Problem{}
		}
		status = http.StatusBadGateway
		if code := report.Get("code").Int(); code >= 400 && code < 600 {
			status = int(code)
		}
	} else if !report.IsObject() && gjson.GetBytes(reply.Body, "message").Exists() {
		report = gjson.ParseBytes(reply.Body) // older vLLM
	}

	message := cmp.Or(report.Get("message").Str, report.Str)
	// vLLM gives an overflow no code. OpenAI calls a prompt above a whole minute's allowance a rate
	// limit, which no wait would lift.
	if status/100 == 4 && (strings.Contains(message, "maximum context length") || strings.HasPrefix(message, "Request too large")) {
		return outbound.Problem{Status: http.StatusRequestEntityTooLarge, Message: message}
	}
	for _, label := range []string{report.Get("code").Str, report.Get("type").Str} {
		if meant, ok := openAIErrorStatus[label]; ok {
			return outbound.Problem{Status: meant, Message: message}
		}
	}
	return outbound.Problem{Status: status, Message: message}
}

func reported(report gjson.Result) bool { return report.IsObject() || report.Str != "" }

// openAIErrorStatus gives the status that an error's code or type means, whatever status it came with.
var openAIErrorStatus = map[string]int{
	"insufficient_quota":                http.StatusPaymentRequired,
	"credit_balance_exhausted":          http.StatusPaymentRequired,
	"billing_hard_limit_reached":        http.StatusPaymentRequired,
	"organization_spend_limit_exceeded": http.StatusPaymentRequired,
	"organization_usage_limit_exceeded": http.StatusPaymentRequired,
	"project_spend_limit_exceeded":      http.StatusPaymentRequired,
	"context_length_exceeded":           http.StatusRequestEntityTooLarge,
	"exceed_context_size_error":         http.StatusRequestEntityTooLarge,
	"rate_limit_exceeded":               http.StatusTooManyRequests,
	"invalid_api_key":                   http.StatusUnauthorized,
	"model_not_found":                   http.StatusNotFound,
}
