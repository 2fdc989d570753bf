//go:build wordpress || host

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

const cacheIsPrivate = "a second process cannot see"

// useFileCache gives the site an object cache that processes share only once there is a folder "cache".
func (s *site) useFileCache() {
	s.must(os.Symlink(testbed.Root()+"/testdata/site/object-cache.php", s.path("wp-content/object-cache.php")))
}

func (s *site) refusesItsCache() *pool {
	s.Helper()
	s.contains(s.finding("object cache"), "fail", cacheIsPrivate)
	_, stderr, status := s.try("", "flush")
	s.equal("the status of a flush", status, 1)
	s.contains(stderr, cacheIsPrivate)
	p := s.start()
	p.awaitLine(`"error"`, "object cache", cacheIsPrivate)
	s.equal("runs", s.read("notes"), "")
	return p
}

func (s *site) runsOnceItsCacheIsShared(p *pool, note string) {
	s.Helper()
	s.must(os.Mkdir(s.path("cache"), 0o755))
	s.awaitNote(note)
	p.stop()
	s.contains(s.finding("object cache"), "ok")
	left, _ := filepath.Glob(s.path("cache/*queuety*"))
	s.equal("entries of the pool's in the cache", left, "[]")
}

func TestWordPressCronIsRefusedWhileTheObjectCacheIsNotShared(t *testing.T) {
	s := newPlainSite(t)
	s.php(event("probe", `note('ran');`))
	s.useFileCache()
	p := s.refusesItsCache()
	s.equal("times that the lock was taken", strings.Count(s.read("cached"), "doing_cron"), 0)
	s.runsOnceItsCacheIsShared(p, "ran")
	s.contains(s.read("cached"), "doing_cron")
}

func TestWordPressNetworkIsRefusedWhileTheObjectCacheIsNotShared(t *testing.T) {
	n := newNetwork(t, "example.test/shop/")
	n.on(2, event("probe", noteSite("ran")))
	n.useFileCache()
	p := n.refusesItsCache()
	n.runsOnceItsCacheIsShared(p, "ran@2")
}

func TestWordPressNetworkNoticesAnObjectCacheThatIsAdded(t *testing.T) {
	n := newNetwork(t)
	p := n.start()
	n.on(1, event("probe", noteSite("before")))
	n.awaitNote("before@1")
	n.useFileCache()
	p.awaitLine(`"error"`, "object cache", cacheIsPrivate)
	n.on(1, event("probe", noteSite("after")))
	n.must(os.Remove(n.path("wp-content/object-cache.php")))
	p.awaitLine("no longer so", "object cache")
	n.awaitNote("after@1")
}
