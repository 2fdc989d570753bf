package account

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// mostLinks is as many as Linux follows in one path.
const mostLinks = 40

// CheckSoleWriter returns an error if anyone but the user and root could change or replace the file or folder, or any link or
// folder on the way to it. It opens nothing. A path that does not exist passes.
func (u User) CheckSoleWriter(path string) error {
	if path == "" {
		return nil
	}
	if !filepath.IsAbs(path) {
		workDir, _ := os.Getwd()
		path = workDir + "/" + path
	}
	reached, links, isInSticky := "/", 0, false
	for left := strings.Split(path, "/"); len(left) > 0; {
		next := filepath.Join(reached, left[0])
		left = left[1:]
		info, err := os.Lstat(next)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		isLink := info.Mode().Type() == fs.ModeSymlink
		// A link can only be replaced, which its owner may do in a folder such as /tmp.
		if other := u.otherWriter(info); other != "" && (!isLink || isInSticky) {
			return fmt.Errorf("%s can change %s", other, next)
		}
		if !isLink {
			reached, isInSticky = next, info.Mode()&fs.ModeSticky != 0
			continue
		}
		target, err := os.Readlink(next)
		if links++; err != nil || links > mostLinks {
			return fmt.Errorf("the link %s cannot be followed", next)
		}
		if filepath.IsAbs(target) {
			reached = "/"
		}
		left = append(strings.Split(target, "/"), left...)
	}
	return nil
}

func (u User) otherWriter(info fs.FileInfo) string {
	const groupMayWrite, allMayWrite = 0o020, 0o002
	ids := info.Sys().(*syscall.Stat_t)
	owner, group := int(ids.Uid), int(ids.Gid)
	switch {
	case owner != 0 && owner != u.UID:
		return WithID(owner, group).Name
	case info.Mode().Type() == fs.ModeSymlink: // its mode means nothing
		return ""
	case info.IsDir() && info.Mode()&fs.ModeSticky != 0: // as /tmp, where each may replace only what is theirs
		return ""
	case info.Mode()&allMayWrite != 0:
		return "anyone"
	case info.Mode()&groupMayWrite != 0 && group != 0 && group != u.GID && !slices.Contains(u.Groups, group):
		return fmt.Sprint("the group ", group)
	}
	return ""
}
