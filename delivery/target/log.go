package target

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/hookline/hookline/internal/outbound"
)

// LogName names the target that exists without being declared.
const LogName = "log"

// LogConfig is the config of the target named [LogName].
func LogConfig() Config { return Config{Type: "log"} }

type logOptions struct{}

func (*logOptions) open(*outbound.Client) (sender, error) { return logSender{}, nil }

// logSender writes to the logger in the context, which names the route and the delivery id.
type logSender struct{}

func (logSender) send(ctx context.Context, message Message) (string, error) {
	// Fields are escaped on a terminal too, unlike the message, so no text can forge a line.
	line := zerolog.Ctx(ctx).Info().Str("text", message.Text)
	if len(message.Output) > 0 {
		line = line.Bytes("output", message.Output)
	}
	line.Msg("result")
	return "logged", nil
}

func (logSender) probe(context.Context) error { return nil }
