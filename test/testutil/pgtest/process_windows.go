package pgtest

import "os/exec"

// On Windows the server runs as the current user, and only the postmaster is signalled.

type account struct{}

func assignAccount(string) (account, error) { return account{}, nil }
func (account) apply(*exec.Cmd)             {}
func listChildren(int) []int                { return nil }
func killChildren(int)                      {}
func suspendChildren(int)                   {}
func resumeChildren(int)                    {}
