package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

// becomeOSUser does as the pool would, and reports whether the other checks can follow.
func (e *Exam) becomeOSUser(inputs *settings.Inputs, site *sites.Site) bool {
	user, err := discovery.ChooseOSUser(e.Settings, site)
	if err == nil {
		err = user.Become(inputs, discovery.RunsJobs)
	}
	if err != nil {
		e.note("os user", Fail, "%v", err)
		return false
	}
	why := user.Why()
	if unit := e.service.Unit; unit != nil && unit.User == user.Name {
		why = "as the unit's User= says"
	}
	runsAs, owner := fmt.Sprintf("the pool runs as %s, %s", user.Name, why), user.Owner
	switch {
	case owner == nil || owner.UID == user.UID:
		e.note("os user", OK, "%s", runsAs)
	case user.IsRoot():
		e.note("os user", OK, "%s; %s, who %s, may be unable to change the files that jobs make", runsAs, owner.Name, owner.Claim())
	default:
		e.note("os user", Warn, "%s, but %s %s, so one may be unable to change the other's files; run it as the user of the web server's PHP",
			runsAs, owner.Name, owner.Claim())
	}
	if owner != nil && !owner.IsRoot() && !user.IsRoot() {
		e.checkFiles(user.Name, owner)
	}
	return true
}

// checkFiles looks for what jobs cannot write to, above all what a pool that ran as root has left.
func (e *Exam) checkFiles(user string, owner *discovery.Owner) {
	const mostShown = 3
	if found := unwritableOfRoot(owner.Folder); len(found) > 0 {
		shown := strings.Join(found[:min(len(found), mostShown)], ", ")
		if len(found) > mostShown {
			shown += fmt.Sprintf(" and %d more", len(found)-mostShown)
		}
		e.note("files", Warn, "root owns %s, which %s cannot change; if a pool that ran as root has left that, run: chown -RH --from=root %d:%d %s",
			shown, user, owner.UID, owner.GID, shellWord(owner.Folder))
	} else if uploads := filepath.Join(owner.Folder, "uploads"); isForbidden(uploads) {
		e.note("files", Warn, "%s cannot write to %s; name the user of the web server's PHP with --os-user", user, uploads)
	}
}

// mostFilesExamined bounds the time that a large library of uploads takes.
const mostFilesExamined = 200_000

// unwritableOfRoot goes level by level, so that it sees the folders of uploads before their many files. It follows no link.
func unwritableOfRoot(top string) (found []string) {
	examined := 0
	for folders := []string{top}; len(folders) > 0 && examined < mostFilesExamined; folders = folders[1:] {
		entries, _ := os.ReadDir(folders[0])
		examined += len(entries)
		for _, entry := range entries {
			path := filepath.Join(folders[0], entry.Name())
			switch {
			case entry.Type() == fs.ModeSymlink:
			case isForbidden(path) && isRoots(entry):
				found = append(found, path)
			case entry.IsDir():
				folders = append(folders, path)
			}
		}
	}
	return found
}

// isForbidden is false on a file system that is read-only, where no change of owner would help.
func isForbidden(path string) bool { return errors.Is(unix.Access(path, unix.W_OK), unix.EACCES) }

func isRoots(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.Sys().(*syscall.Stat_t).Uid == 0
}
