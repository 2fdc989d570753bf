package installs

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/linux/account"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

// This file finds the installs. Root does that, so it lists folders and looks at names, and opens no file.

// mostOfOneUser keeps a user who makes folders without end from crowding the others out.
const mostOfOneUser = 1000

// Install is one WordPress. Its path is its name.
type Install struct {
	Entry
	User account.User
	// Settings is those of its pool, and of its notices.
	Settings *settings.Settings
	// IsNamed says that an entry has its very path, and not only a pattern.
	IsNamed bool
	// Refusal is why it is not served, if it is not.
	Refusal string
}

// Find lists them by their paths. Complaints has each pattern that matches none, and each user who has too many.
func (p Plan) Find() (all []Install, complaints []string) {
	byPath := map[string]Install{}
	for _, entry := range p.Entries {
		paths := match(entry.Path)
		if len(paths) == 0 && !*cmp.Or(entry.Skip, new(bool)) {
			complaints = append(complaints, fmt.Sprintf("%s: no folder that matches %s has a wp-load.php", entry.Origin, entry.Path))
		}
		for _, found := range paths {
			earlier, isKnown := byPath[found]
			if !isKnown {
				earlier.Entry = p.Defaults
			}
			install := Install{Entry: entry.over(earlier.Entry), IsNamed: earlier.IsNamed || found == filepath.Clean(entry.Path)}
			install.Path = found
			byPath[found] = install
		}
	}
	countOf := map[string]int{}
	for _, found := range slices.Sorted(maps.Keys(byPath)) {
		install := byPath[found].withUser()
		kind := fmt.Sprint(install.User.UID, install.Refusal != "") // anyone can make a refused path that seems to be this user's
		if countOf[kind]++; countOf[kind] <= mostOfOneUser {
			all = append(all, install)
		} else if countOf[kind] == mostOfOneUser+1 {
			complaints = append(complaints, fmt.Sprintf("%s has more than %d sites, and those from %s on are left out", install.User.Name, mostOfOneUser, found))
		}
	}
	return slices.DeleteFunc(withoutAliases(all), Install.isSkipped), complaints
}

func (i Install) isSkipped() bool { return i.Skip != nil && *i.Skip }

// match has a folder opened only as a folder, which filepath.Glob does not. A pipe in its place would never answer.
func match(pattern string) (paths []string) {
	found, _ := fs.Glob(os.DirFS("/"), cmp.Or(strings.TrimPrefix(filepath.Clean(pattern), "/"), "."))
	for _, relative := range found {
		if whole := filepath.Join("/", relative); discovery.IsWordPress(whole) {
			paths = append(paths, whole)
		}
	}
	return paths
}

func (i Install) withUser() Install {
	user, err := discovery.UserForHost(i.Path, i.Flags["os-user"])
	if given, contradiction := Settings(i.Flags, i.Variables); contradiction == nil {
		i.Settings = given
	} else {
		i.Settings, _ = Settings(nil, nil)
		err = contradiction
	}
	switch me := os.Geteuid(); {
	case err != nil:
		i.Refusal = err.Error()
	case !utf8.ValidString(i.Path):
		i.Refusal = fmt.Sprintf("its path, %+q, is not UTF-8; rename the folder", i.Path)
	case me != 0 && user.UID != me:
		i.Refusal = "it is to run as " + user.Name + ", and only a host that root has started can become another user"
	case user.UID == account.Stranger().UID:
		i.Refusal = "its owner's number, " + user.Name + ", is that of the host's watcher"
	}
	i.User = user
	return i
}

// withoutAliases keeps one of the paths that lead to the same folder: one that is named or skipped, or else the first.
// Only one user's are compared, and none that is refused, or a link to another user's site would take that site's place.
func withoutAliases(all []Install) (kept []Install) {
	type folder struct {
		device, inode uint64
		user          int
	}
	at := map[folder]int{}
	for _, install := range all {
		var info unix.Stat_t
		if install.Refusal != "" || unix.Stat(install.Path, &info) != nil {
			kept = append(kept, install)
			continue
		}
		same := folder{info.Dev, info.Ino, install.User.UID}
		earlier, isAlias := at[same]
		switch {
		case !isAlias:
			at[same], kept = len(kept), append(kept, install)
		case install.IsNamed && !kept[earlier].IsNamed, install.isSkipped() && !kept[earlier].IsNamed:
			kept[earlier] = install
		}
	}
	return kept
}

// ofTheHost is the settings that never reach a site: its code could read them.
var ofTheHost = []string{"notify", "smtp", "os-user"}

// passedOn is those of the host's own variables that a site gets.
var passedOn = []string{"PATH", "LANG", "LC_ALL", "TZ"}

// Start is what a helper for the install is told. isNetwork says what is known of that.
func (i Install) Start(task link.Task, isNetwork bool) link.Start {
	start := link.Start{Task: task, User: i.User, Flags: withImplied(i.Flags), Variables: map[string]string{}}
	maps.DeleteFunc(start.Flags, func(flag, _ string) bool { return slices.Contains(ofTheHost, flag) })
	start.Flags["path"] = i.Path
	if i.User.IsRoot() {
		start.Flags["os-user"] = "root"
	}
	if isNetwork && start.Flags["network"]+start.Flags["url"] == "" {
		start.Flags["network"] = "on"
	}
	for _, name := range passedOn {
		if value, isSet := os.LookupEnv(name); isSet {
			start.Variables[name] = value
		}
	}
	maps.Copy(start.Variables, i.Variables)
	return start
}

// Same reports whether a pool for the one would do for the other.
func (i Install) Same(other Install) bool {
	return reflect.DeepEqual(i.Start(link.Serve, false), other.Start(link.Serve, false)) && i.Refusal == other.Refusal
}
