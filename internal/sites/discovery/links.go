package discovery

import (
	"os"
	"regexp"
	"strings"

	"github.com/prometheus/procfs"
)

// This file keeps the link in a path such as /srv/shop/current. A pool that had the path behind it would stay with one release.

// RestorePWD takes the variable from the parent process if this one lacks it, as it does under sudo.
func RestorePWD() {
	if os.Getenv("PWD") != "" {
		return
	}
	parent, err := procfs.NewProc(os.Getppid())
	if err != nil {
		return
	}
	variables, _ := parent.Environ() // another user's needs root
	for _, variable := range variables {
		if dir, isPWD := strings.CutPrefix(variable, "PWD="); isPWD && IsSameFolder(dir, ".") {
			_ = os.Setenv("PWD", dir)
		}
	}
}

// release matches a path into one of the folders that Capistrano, Deployer and Trellis keep.
var release = regexp.MustCompile(`^(.*)/releases/[^/]+(.*)`)

// throughCurrent spells a path into the live release with the link that those tools move.
func throughCurrent(path string) string {
	if linked := release.ReplaceAllString(path, "$1/current$2"); IsSameFolder(linked, path) {
		return linked
	}
	return path
}
