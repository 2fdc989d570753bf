package discovery

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// This file says in which directory a service for a site is to run.

// ServiceDir returns that directory, and the WordPress root if there is one. path is --path, or empty.
// A project that has WordPress in a subdirectory is run from the top, where its wp-cli.yml is.
func ServiceDir(path string) (dir, root string) {
	workDir, _ := os.Getwd()
	workDir = throughCurrent(workDir)
	if path != "" {
		root = throughCurrent(absolute(workDir, path))
		return root, root
	}
	root = RootFrom(workDir)
	if root == "" || strings.HasPrefix(root, workDir+"/") {
		return workDir, root
	}
	// The nearest that leads to the same site, and is not just one of its folders.
	dirs := slices.Collect(upward(workDir))
	at := slices.IndexFunc(dirs, func(dir string) bool { return dir == root || strings.HasPrefix(root, dir+"/") })
	if at < 0 || !IsSameFolder(RootFrom(dirs[at]), root) {
		return workDir, root
	}
	return dirs[at], root
}

// RootFrom returns the WordPress that a pool finds from that directory, or "".
func RootFrom(dir string) string {
	config, _ := readCLIConfig(dir) // a broken file is named when the site is looked for
	if !IsWordPress(config.path) {
		config.path = ""
	}
	return cmp.Or(config.path, findRoot(dir))
}

// IsSameFolder follows links.
func IsSameFolder(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
