package app

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/rs/zerolog"
)

// LogFormat is json or text. Unset, it is text on a terminal and json elsewhere.
type LogFormat string

// UnmarshalText refuses any other format.
func (f *LogFormat) UnmarshalText(text []byte) error {
	if *f = LogFormat(text); *f != "json" && *f != "text" {
		return fmt.Errorf("%q is not a log format; use json or text", text)
	}
	return nil
}

// IsTerminal reports whether a person is at the other end of a standard stream.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}

// Logger makes the process's logger.
func (s Settings) Logger(out io.Writer) zerolog.Logger {
	if terminal := IsTerminal(out); s.LogFormat == "text" || (s.LogFormat == "" && terminal) {
		out = zerolog.ConsoleWriter{Out: out, NoColor: !terminal || s.Getenv("NO_COLOR") != "", TimeFormat: time.TimeOnly}
	}
	return zerolog.New(zerolog.SyncWriter(out)).Level(s.LogLevel).With().Timestamp().Logger()
}
