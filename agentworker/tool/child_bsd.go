//go:build unix && !linux

package tool

import "syscall"

// childAttributes give a child a process group. If hookline is killed, the child sees its input end.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
