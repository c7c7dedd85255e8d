package model

import (
	"context"
	"net/http"

	"github.com/hookline/hookline/internal/outbound"
)

// transport makes one request through an API's official SDK. The bodies are our own, because the
// SDKs' types cost several times as much to encode and decode.
type transport func(ctx context.Context, method, path string, body []byte) ([]byte, error)

// extras gives an SDK the configured headers, and the base's query, which it would drop. Gateways
// take an API version there.
func extras[Option any](endpoint *outbound.Endpoint, header http.Header, withQuery, withHeader func(key, value string) Option) []Option {
	var options []Option
	base := endpoint.URL()
	for key, values := range base.Query() {
		for _, value := range values {
			options = append(options, withQuery(key, value))
		}
	}
	for name := range header {
		options = append(options, withHeader(name, header.Get(name)))
	}
	return options
}

func over[Option any](execute func(ctx context.Context, method, path string, body, into any, options ...Option) error) transport {
	return func(ctx context.Context, method, path string, body []byte) (answered []byte, err error) {
		if body == nil {
			err = execute(ctx, method, path, nil, &answered)
		} else {
			err = execute(ctx, method, path, body, &answered)
		}
		return answered, err
	}
}
