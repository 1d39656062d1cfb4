package child

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

const suspendSignal, resumeSignal = syscall.SIGSTOP, syscall.SIGCONT

func configureProcess(attributes *syscall.SysProcAttr, parentDeathSignal syscall.Signal) {
	attributes.Setpgid, attributes.Pdeathsig = true, parentDeathSignal
}

// waitUntilStopped waits for SIGSTOP to take effect, which can take milliseconds on a loaded machine.
func waitUntilStopped(pid int) {
	var info unix.Siginfo
	for errors.Is(unix.Waitid(unix.P_PID, pid, &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		continue
	}
}
