package bus

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"
)

// embedded is a NATS server in this process. It listens on no port.
type embedded struct {
	server *server.Server
	lock   *flock.Flock
	// volume is what the store could grow to before the disk is full.
	volume int64
}

func startEmbedded(cfg Config, log zerolog.Logger) (*embedded, error) {
	dir := cfg.Dir()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w; set HOOKLINE_DATA_DIR to a folder that this user may write", err)
	}
	e := &embedded{lock: flock.New(filepath.Join(dir, "lock"))}
	switch locked, err := e.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock the data folder: %w", err)
	case !locked:
		return nil, fmt.Errorf("another hookline is using the data folder %s; stop it, set another "+
			"HOOKLINE_DATA_DIR, or set HOOKLINE_NATS_URL so that several processes share a broker", dir)
	}
	if err := e.start(dir, log); err != nil {
		e.stop()
		return nil, fmt.Errorf("start the embedded broker in %s: %w", dir, err)
	}
	return e, nil
}

func (e *embedded) start(dir string, log zerolog.Logger) (err error) {
	if e.volume, err = volumeBytes(dir); err != nil {
		return err
	}
	e.server, err = server.NewServer(&server.Options{
		ServerName:        "hookline",
		DontListen:        true,
		NoSigs:            true,
		JetStream:         true,
		StoreDir:          dir,
		SyncAlways:        true,
		JetStreamMaxStore: e.volume,
	})
	if err != nil {
		return err
	}
	e.server.SetLogger(serverLog{log.With().Str("component", "broker").Logger()}, false, false)
	// Start returns once the store is recovered, however long that takes.
	e.server.Start()
	if !e.server.JetStreamEnabled() || !e.server.ReadyForConnections(10*time.Second) {
		return errors.New("JetStream did not start; the log above has the cause")
	}
	return nil
}

func (e *embedded) stop() {
	if e.server != nil {
		e.server.Shutdown()
		e.server.WaitForShutdown()
	}
	_ = e.lock.Unlock() // The lock ends with the process anyway.
}

// volumeBytes is the free space at dir plus what dir holds already.
func volumeBytes(dir string) (int64, error) {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil {
		return 0, err
	}
	total := int64(disk.Bavail) * int64(disk.Bsize) //nolint:gosec,unconvert // The types differ between systems.
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrPermission) {
			return nil // A volume's lost+found is not ours.
		}
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	})
	return total, err
}

// serverLog passes on the server's warnings, and keeps its start-up banner for the debug level.
type serverLog struct{ log zerolog.Logger }

func (l serverLog) Fatalf(format string, args ...any)  { l.log.Error().Msgf(format, args...) }
func (l serverLog) Errorf(format string, args ...any)  { l.log.Error().Msgf(format, args...) }
func (l serverLog) Warnf(format string, args ...any)   { l.log.Warn().Msgf(format, args...) }
func (l serverLog) Noticef(format string, args ...any) { l.log.Debug().Msgf(format, args...) }
func (serverLog) Debugf(string, ...any)                {}
func (serverLog) Tracef(string, ...any)                {}
