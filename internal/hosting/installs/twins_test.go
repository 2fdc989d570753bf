package installs

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/linux/account"
)

func TestOfTwoCopiesOnlyTheLikelierIsServed(t *testing.T) {
	site := func(path string, uid int, isNamed, wasServed bool) Copy {
		return Copy{Install: Install{Entry: Entry{Path: path}, User: account.User{UID: uid}, IsNamed: isNamed}, Tables: "same", WasServed: wasServed}
	}
	for refused, pair := range map[string][]Copy{
		"/backup /live": {site("/live", 1, false, false), site("/backup", 1, false, false)},
		"/backup":       {site("/live", 1, false, true), site("/backup", 1, false, false)},
		"/old":          {site("/new", 1, true, false), site("/old", 1, false, true)},
		"":              {site("/mine", 1, false, false), site("/a stranger's", 2, true, true)},
	} {
		if got := strings.Join(slices.Sorted(maps.Keys(Twins(pair))), " "); got != refused {
			t.Errorf("got %q, want %q", got, refused)
		}
	}
}
