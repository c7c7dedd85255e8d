//go:build unix

package tool

import (
	"path/filepath"
	"syscall"
	"testing"
)

func TestFilesDoNotWaitOnAFIFO(t *testing.T) {
	t.Parallel()
	set, root := openFiles(t)
	must(t, syscall.Mkfifo(filepath.Join(root, "pipe"), 0o600))
	_, err := try(t, set, "read", with("path", "pipe"))
	wantError(t, err, "not a regular file")
	wantText(t, call(t, set, "search", with("query", "pipe")), "no matches")
	wantText(t, call(t, set, "list", with("path", "pipe")), "no files")
}
