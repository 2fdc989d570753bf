// Package changes notices that a site's files have changed.
package changes

import (
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// identity changes whenever a file does, also if its date and size are kept, or if a link on the way to it moves.
// It is zero for a file that is not there.
type identity struct {
	device, inode uint64
	changedAtNS   int64
	// folder tells apart the releases of a deploy that shares unchanged files between them as hard links.
	folder uint64
}

func identify(path string) identity {
	var info unix.Stat_t
	if unix.Stat(path, &info) != nil {
		return identity{}
	}
	file := identity{device: info.Dev, inode: info.Ino, changedAtNS: info.Ctim.Nano()}
	if info.Nlink > 1 && unix.Stat(filepath.Dir(path), &info) == nil {
		file.folder = info.Ino
	}
	return file
}

// Snapshot is some files as they were, by path.
type Snapshot map[string]identity

// Take looks at the files.
func Take(paths []string) Snapshot {
	snapshot := make(Snapshot, len(paths))
	for _, path := range paths {
		snapshot[path] = identify(path)
	}
	return snapshot
}

// ChangedSince lists the files that changed between then and the snapshot. A date in the future is a file server's clock.
func (s Snapshot) ChangedSince(then time.Time) (paths []string) {
	now := time.Now()
	for path, file := range s {
		if file.changedAtNS > then.UnixNano() && file.changedAtNS <= now.UnixNano() {
			paths = append(paths, path)
		}
	}
	return paths
}

// Update brings the snapshot up to date, and returns one of the files that have changed, or "".
func (s Snapshot) Update() (changed string) {
	for path, before := range s {
		if now := identify(path); now != before {
			s[path], changed = now, path
		}
	}
	return changed
}
