//go:build !unix

package tool

import (
	"os"
	"syscall"
)

func childAttributes() *syscall.SysProcAttr { return nil }

// signalGroup kills the child alone, as there are no process groups or signals here.
func signalGroup(child *os.Process, _ syscall.Signal) {
	_ = child.Kill() // it fails only when the child has ended
}
