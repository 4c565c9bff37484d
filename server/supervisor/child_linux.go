package supervisor

import "syscall"

// The death signal reaches even a frozen child. A process group of its own
// leaves Ctrl-C to the supervisor.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
