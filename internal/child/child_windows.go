package child

import "syscall"

// Windows has no signals that suspend a process.
const suspendSignal, resumeSignal = syscall.Signal(0), syscall.Signal(0)

func configureProcess(attributes *syscall.SysProcAttr, _ syscall.Signal) {
	attributes.CreationFlags |= syscall.CREATE_NEW_PROCESS_GROUP
}

func waitUntilStopped(int) {}
