//go:build wordpress || host

package e2e

import (
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func TestWordPressCronIsNotLeftToAReleasedChild(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		s := plainSiteOn(t, server)
		s.php(event("probe", `note("ran");`))
		s.refusesChild(release.Scripted())
		s.equal("runs", s.timesNoted("ran"), 0)
		s.run("flush")
		s.equal("runs with this version's child", s.timesNoted("ran"), 1)
	})
}

func TestWordPressNetworkIsNotLeftToAReleasedChild(t *testing.T) {
	releases, err := builtReleases()
	if err != nil {
		t.Fatal(err)
	}
	if len(releases) == 0 {
		t.Skip(testbed.ErrNoHistory)
	}
	n := newNetwork(t, "example.test/two/")
	n.on(2, event("probe", `note("ran");`))
	for _, release := range releases {
		n.refusesChild(release.Scripted())
	}
	n.equal("runs", n.timesNoted("ran"), 0)
	n.run("flush")
	n.equal("runs with this version's child", n.timesNoted("ran"), 1)
}
