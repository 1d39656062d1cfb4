//go:build !(linux || darwin || freebsd || windows)

package diskspace

import "errors"

func readUsage(string) (Usage, error) { return Usage{}, errors.ErrUnsupported }
