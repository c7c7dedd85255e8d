package tool

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

// wantEnd waits for a process to end, whoever its parent is.
func wantEnd(t *testing.T, pid string) {
	t.Helper()
	number, err := strconv.Atoi(strings.TrimSpace(pid))
	must(t, err)
	deadline := time.Now().Add(20 * time.Second)
	for time.Now().Before(deadline) {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", number))
		if err != nil || strings.Contains(string(stat), ") Z ") {
			return
		}
		time.Sleep(10 * time.Millisecond) // only a parent can wait for a process
	}
	t.Errorf("process %d lives on", number)
}

func TestCloseEndsAStubbornChildAndWhatItStarted(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"stubborn", "launch"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			set := open(t, Config{Allow: []string{"pid"}, options: childOptions(t, role)})
			pid := call(t, set, "pid", "")
			set.Close()
			wantEnd(t, pid)
		})
	}
}

func TestIdleChildEnds(t *testing.T) {
	t.Parallel()
	set := open(t, Config{Allow: []string{"pid"}, options: childOptions(t, "serve")})
	sourceOf[*mcpSource](t, set).idleAfter = 50 * time.Millisecond
	wantEnd(t, call(t, set, "pid", ""))
}

func TestChildDiesWhenHooklineIsKilled(t *testing.T) {
	t.Parallel()
	parent := exec.CommandContext(t.Context(), childOptions(t, "").Command[0], roleFlag, "host")
	stdout, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	pid, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	must(t, parent.Process.Kill())
	wantError(t, parent.Wait(), "killed")
	wantEnd(t, pid)
}
