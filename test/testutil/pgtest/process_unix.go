//go:build unix

package pgtest

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// nobodyID is the conventional uid and gid of the account "nobody".
const nobodyID = 65534

// account is the user that PostgreSQL runs as. The zero value is the current user.
type account struct{ credential *syscall.Credential }

// assignAccount chooses the account and makes it the owner of directory. PostgreSQL refuses to run as root.
func assignAccount(directory string) (account, error) {
	if os.Geteuid() != 0 {
		return account{}, nil
	}
	return account{&syscall.Credential{Uid: nobodyID, Gid: nobodyID}}, os.Chown(directory, nobodyID, nobodyID)
}

func (a account) apply(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.credential}
}

func listChildren(parentPID int) (pids []int) {
	output, err := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", parentPID))
	if err != nil {
		output, _ = exec.Command("pgrep", "-P", strconv.Itoa(parentPID)).Output()
	}
	for field := range strings.FieldsSeq(string(output)) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// signalChildren signals each child separately, because every backend is its own process group.
func signalChildren(parentPID int, signal syscall.Signal) {
	for _, pid := range listChildren(parentPID) {
		_ = syscall.Kill(pid, signal)
	}
}

func killChildren(parentPID int)    { signalChildren(parentPID, syscall.SIGKILL) }
func suspendChildren(parentPID int) { signalChildren(parentPID, syscall.SIGSTOP) }
func resumeChildren(parentPID int)  { signalChildren(parentPID, syscall.SIGCONT) }
