// Package cgroup finds the control groups that bound this process.
package cgroup

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/cgroups/v3"
	"github.com/moby/sys/mountinfo"
)

// Unlimited is below both ways of saying "no limit", MaxUint64 and about 2^63, and above any real one.
const Unlimited = 1 << 60

// Hierarchy is this process's place under one controller. It has no levels if that is not mounted.
type Hierarchy struct {
	V1     bool
	Mount  string
	Levels []string // our cgroup and its visible ancestors, relative to Mount
}

// Find locates a controller, such as "memory". root is "/", or a directory laid out like it.
func Find(root, controller string) Hierarchy {
	legacy, unified, err := cgroups.ParseCgroupFileUnified(filepath.Join(root, "proc/self/cgroup"))
	if err != nil {
		return Hierarchy{}
	}
	file, err := os.Open(filepath.Join(root, "proc/self/mountinfo"))
	if err != nil {
		return Hierarchy{}
	}
	defer func() { _ = file.Close() }()
	mounts, _ := mountinfo.GetMountsFromReader(file, mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	// On a hybrid host the controller is in one hierarchy only, and that is v1 if it is listed there.
	group, inV1 := legacy[controller]
	if !inV1 {
		group = unified
	}
	h := Hierarchy{V1: inV1}
	for _, mount := range mounts {
		hasController := mount.FSType == "cgroup2"
		if inV1 {
			hasController = mount.FSType == "cgroup" && slices.Contains(strings.Split(mount.VFSOptions, ","), controller)
		}
		// Without a cgroup namespace our path is the host's, and the mount's root is part of it.
		relative, err := filepath.Rel(mount.Root, group)
		showsOurGroup := err == nil && filepath.IsLocal(relative)
		if hasController && showsOurGroup {
			h.Mount, h.Levels = filepath.Join(root, mount.Mountpoint), upwardFrom(path.Join("/", relative))
		}
	}
	return h
}

func upwardFrom(level string) []string {
	levels := []string{level}
	for level != "/" {
		level = path.Dir(level)
		levels = append(levels, level)
	}
	return levels
}

// Name is a level as a person would look for it: "cgroup v2 /pod".
func (h Hierarchy) Name(level string) string {
	if h.V1 {
		return "cgroup v1 " + level
	}
	return "cgroup v2 " + level
}

// Number reads a level's file. One that is missing, or says "max", is Unlimited.
func (h Hierarchy) Number(level, file string) uint64 {
	text, _ := os.ReadFile(filepath.Join(h.Mount, level, file))
	n, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return Unlimited
	}
	return min(n, Unlimited)
}
