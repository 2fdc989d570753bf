package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

const cacheSetting = `ini_get('opcache.%s')`

// writeCopies writes the same code under many names.
func (q *queue) writeCopies(prefix string, copies int, code string) {
	first := q.writeOld(prefix+"0.php", "<?php "+code)
	for i := 1; i < copies; i++ {
		q.must(os.Link(first, q.path(fmt.Sprint(prefix, i, ".php"))))
	}
}

// largeCode writes files that each compile to 40 MB, which is too much to be an interned string. It returns PHP that compiles them.
func (q *queue) largeCode(files int) string {
	q.writeCopies("large/", files, "return '"+strings.Repeat("x", 40<<20)+"';")
	return compileAll("large")
}

// codeOver512MB ends in smaller files, which fill what the large ones leave.
func (q *queue) codeOver512MB() string {
	q.writeCopies("large/rest", 50, "return ["+strings.Repeat("0,", 1<<16)+"];")
	return q.largeCode(11)
}

// warningsOfPHP lists the warnings about the template and its cache.
func (p *pool) warningsOfPHP() []string {
	return regexp.MustCompile(`"level":"warn".*(OPcache|PHP).*`).FindAllString(p.log(), -1)
}

func compileAll(folder string) string {
	return `count(array_map(fn ($file) => @opcache_compile_file($file), glob('` + folder + `/*.php')))`
}

func countCached(folder string) string {
	return `count(array_filter(array_map(realpath(...), glob('` + folder + `/*.php')), opcache_is_script_cached(...)))`
}

// newWithRoomyCache is a stand-in whose pool may use 4 GB, on any machine that has that much.
func newWithRoomyCache(t *testing.T) *queue {
	q := newLongLived(t)
	q.withINI("memory_limit=-1", "opcache.memory_consumption=128", "opcache.interned_strings_buffer=8", "opcache.max_accelerated_files=10000")
	q.with("QUEUETY_MEMORY_LIMIT=4G", "QUEUETY_WORKER_MAX_MEMORY=1G", "QUEUETY_ISOLATION=job")
	return q
}

func TestSiteThatOutgrowsTheCacheOfPHPINIKeepsItsFirstTemplate(t *testing.T) {
	q := newWithRoomyCache(t)
	q.withOwnBootstrap(`opcache_get_status(false) && ` + q.largeCode(6) + ";")
	q.contains(q.finding("pre-fork"), "ok ")
	p := q.start("--log-level=debug")
	q.equal("files in the cache", q.evaluate(countCached("large")), 6)
	p.stop()
	q.equal("templates", strings.Count(p.log(), "PHP template started"), 1)
	q.equal("warnings", p.warningsOfPHP(), "[]")
}

func TestCacheGrowsInWhateverHasFilled(t *testing.T) {
	t.Parallel()
	for setting, c := range map[string]struct {
		fill  func(*queue) string
		grown string
	}{
		"memory_consumption": {(*queue).codeOver512MB, `"1024"`},
		"interned_strings_buffer": {func(q *queue) string {
			var code strings.Builder
			for i := range 30_000 {
				fmt.Fprintf(&code, "$a[] = '%01000d';", i)
			}
			q.writeOld("strings/all.php", "<?php "+code.String())
			return compileAll("strings")
		}, `"64"`},
		"max_accelerated_files": {func(q *queue) string {
			q.writeCopies("many/a", 33_000, "")
			q.writeCopies("many/b", 33_000, "") // a file can have only so many names
			return compileAll("many")
		}, `"100000"`},
	} {
		t.Run(setting, func(t *testing.T) {
			q := newWithRoomyCache(t)
			fill := c.fill(q)
			p := q.start()
			p.awaitIdle(1)
			first := p.template()
			q.evaluate(fill)
			p.awaitLog("OPcache has filled, and is made larger")
			q.awaitValue(fmt.Sprintf(cacheSetting, setting), c.grown)
			q.await("the first template to leave", func() bool { return !testbed.Alive(first) })
			q.equal("warnings", p.warningsOfPHP(), "[]")
		})
	}
}

func TestCacheIsNeverSmallerThanThatOfPHPINI(t *testing.T) {
	q := newLongLived(t)
	q.withINI("opcache.memory_consumption=700", "opcache.interned_strings_buffer=100", "opcache.max_accelerated_files=400000")
	q.start("--memory-limit=600")
	q.equal("its sizes", q.evaluate(`array_map(fn ($name) => (int) ini_get("opcache.$name"), ['memory_consumption', 'interned_strings_buffer', 'max_accelerated_files'])`),
		"[700,100,400000]")
}

func TestCacheThatMayNotGrowIsKeptWithOneWarning(t *testing.T) {
	q := newWithRoomyCache(t)
	q.withINI("memory_limit=-1", "opcache.memory_consumption=32")
	q.with("QUEUETY_MEMORY_LIMIT=1000")
	fill := q.codeOver512MB()
	const shortage = "does not fit an OPcache of 500 MB"
	q.contains(q.finding("pre-fork", "QUEUETY_BOOTSTRAP="+q.write("all.php", loadsStandIn+`opcache_get_status(false) && `+fill+";")), "warn ", shortage)

	p := q.start("--log-level=debug")
	q.evaluate(fill)
	p.awaitLog(shortage)
	q.equal("the cache still serves", q.evaluate(`opcache_is_script_cached(realpath('large/0.php'))`), true)
	p.stop()
	q.equal("templates and warnings", []int{strings.Count(p.log(), "PHP template started"), len(p.warningsOfPHP())}, "[1 1]")
}

func TestCacheIsRidOfOldVersionsWithoutGrowing(t *testing.T) {
	q := newWithRoomyCache(t)
	compile := q.largeCode(2)
	p := q.start()
	q.evaluate(compile)
	first, size := p.template(), q.evaluate(fmt.Sprintf(cacheSetting, "memory_consumption"))
	q.evaluate(`array_map(fn ($file) => opcache_invalidate($file, true), glob('large/*.php'))`)
	q.await("the first template to leave", func() bool {
		q.evaluate("0") // its last fork is the one that waits for a job
		return !testbed.Alive(first)
	})
	q.equal("the size", q.evaluate(fmt.Sprintf(cacheSetting, "memory_consumption")), size)
	q.equal("warnings", p.warningsOfPHP(), "[]")
}
