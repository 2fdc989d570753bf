// Package version says which build this is.
package version

import "runtime/debug"

// stamp is set by the linker.
var stamp string

// String is the build's version.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && stamp == "" {
		return info.Main.Version
	}
	return stamp
}
