// Package child runs programs whose lifetime is tied to this process, and not to its terminal.
package child

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// Process is a started program.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Start starts cmd in its own process group, so that Ctrl-C signals only the parent.
// On Linux the program receives parentDeathSignal when the parent exits for any reason.
func Start(cmd *exec.Cmd, parentDeathSignal syscall.Signal) (*Process, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	configureProcess(cmd.SysProcAttr, parentDeathSignal)
	p := &Process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends Pdeathsig when the forking thread exits, so that thread must live as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// StartLogged is Start with the output appended to logPath, and SIGKILL as parentDeathSignal.
func StartLogged(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	return Start(cmd, syscall.SIGKILL)
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the program has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exited reports whether the program has exited.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait waits for the program to exit, and returns nil if its status was 0.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Signal sends sig, unless the program has exited.
func (p *Process) Signal(sig os.Signal) { _ = p.cmd.Process.Signal(sig) }

// Kill sends SIGKILL and waits for the program to exit.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.done
}

// Suspend sends SIGSTOP, which pauses the program until Resume.
func (p *Process) Suspend() {
	p.Signal(suspendSignal)
	waitUntilStopped(p.PID())
}

// Resume continues a suspended program.
func (p *Process) Resume() { p.Signal(resumeSignal) }
