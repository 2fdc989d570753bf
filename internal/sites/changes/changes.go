// Package changes notices that a site's files have changed.
package changes

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Identity changes whenever a file does, also if its date and size are kept, or if a link on the way to it moves.
// It is zero for a file that is not there.
type Identity struct {
	device, inode uint64
	changedAtNS   int64
	// modifiedAt is its date, in the whole seconds that OPcache goes by.
	modifiedAt int64
	// folder tells apart the releases of a deploy that shares unchanged files between them as hard links.
	folder uint64
}

// Identify looks at a file.
func Identify(path string) Identity {
	var info unix.Stat_t
	if unix.Stat(path, &info) != nil {
		return Identity{}
	}
	file := Identity{device: info.Dev, inode: info.Ino, changedAtNS: info.Ctim.Nano(), modifiedAt: info.Mtim.Sec}
	if info.Nlink > 1 && unix.Stat(filepath.Dir(path), &info) == nil {
		file.folder = info.Ino
	}
	return file
}

// ChangedSince reports whether the file changed between then and the look. A date in the future is a file server's clock.
func (i Identity) ChangedSince(then time.Time) bool {
	return i.changedAtNS > then.UnixNano() && i.changedAtNS <= time.Now().UnixNano()
}

// IsDatedAfter reports whether the file has been written since an earlier look, and its date shows that.
func (i Identity) IsDatedAfter(earlier Identity) bool {
	return i.modifiedAt > earlier.modifiedAt && i.modifiedAt >= time.Unix(0, earlier.changedAtNS).Unix()
}

// Snapshot is some files as they were, by path.
type Snapshot map[string]Identity

// Take looks at the files.
func Take(paths []string) Snapshot {
	snapshot := make(Snapshot, len(paths))
	for _, path := range paths {
		snapshot[path] = Identify(path)
	}
	return snapshot
}

// ChangedSince lists the files that changed between then and the snapshot.
func (s Snapshot) ChangedSince(then time.Time) (paths []string) {
	for path, file := range s {
		if file.ChangedSince(then) {
			paths = append(paths, path)
		}
	}
	return paths
}

// Update brings the snapshot up to date, and returns one of the files that have changed, or "".
func (s Snapshot) Update() (changed string) {
	for path, before := range s {
		if now := Identify(path); now != before {
			s[path], changed = now, path
		}
	}
	return changed
}

// Stamp changes when any of the files does.
func (s Snapshot) Stamp() string { return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, s))) }
