package account

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// CheckSoleWriter returns an error if anyone but the user and root could change or replace the file or folder.
// It follows links. A path that does not exist passes.
func (u User) CheckSoleWriter(path string) error {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil || path == "" {
		return nil
	}
	for ; ; resolved = filepath.Dir(resolved) {
		info, err := os.Stat(resolved)
		if err != nil {
			return err
		}
		if other := u.otherWriter(info); other != "" {
			return fmt.Errorf("%s can change %s", other, resolved)
		}
		if resolved == filepath.Dir(resolved) {
			return nil
		}
	}
}

func (u User) otherWriter(info fs.FileInfo) string {
	const groupMayWrite, allMayWrite = 0o020, 0o002
	ids := info.Sys().(*syscall.Stat_t)
	owner, group := int(ids.Uid), int(ids.Gid)
	switch {
	case owner != 0 && owner != u.UID:
		return WithID(owner, group).Name
	case info.IsDir() && info.Mode()&fs.ModeSticky != 0: // as /tmp, where each may replace only what is theirs
		return ""
	case info.Mode()&allMayWrite != 0:
		return "anyone"
	case info.Mode()&groupMayWrite != 0 && group != 0 && group != u.GID && !slices.Contains(u.Groups, group):
		return fmt.Sprint("the group ", group)
	}
	return ""
}
