// Package version reports the version of the running binary.
package version

import (
	"runtime/debug"
	"strings"
)

// release is set by the linker in release builds.
var release string

// String returns the release number, the module's version after go install, or "dev".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "dev"
}
