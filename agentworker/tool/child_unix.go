//go:build unix

package tool

import (
	"os"
	"syscall"
)

// signalGroup also reaches the server behind a launcher such as npx.
func signalGroup(child *os.Process, signal syscall.Signal) {
	_ = syscall.Kill(-child.Pid, signal) // it fails only when nobody is left
}
