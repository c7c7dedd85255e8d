package tool

import "syscall"

// childAttributes give a child a process group, and have the kernel kill it when hookline dies.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
