//go:build unix && !linux

package child

import "syscall"

const suspendSignal, resumeSignal = syscall.SIGSTOP, syscall.SIGCONT

func configureProcess(attributes *syscall.SysProcAttr, _ syscall.Signal) { attributes.Setpgid = true }

func waitUntilStopped(int) {}
