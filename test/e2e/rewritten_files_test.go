package e2e

import (
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

const (
	siteHasChanged  = "the site has changed"
	filesAreWatched = "the site's files are watched" // at the level debug
	// rewritesRules is PHP that replaces rules.php by the text in $rules.
	rewritesRules = `file_put_contents($draft = 'draft' . getmypid(), $rules); rename($draft, 'rules.php');`
)

func (p *pool) awaitLogged(text string, times int) {
	p.q.Helper()
	p.q.await(text, func() bool { return strings.Count(p.log(), text) >= times })
}

func (p *pool) templatesStarted() int { return strings.Count(p.log(), "PHP template started") }

// awaitVerdictOnFiles returns once the pool has decided what the site's boots do to its files.
func (p *pool) awaitVerdictOnFiles() {
	p.q.Helper()
	p.q.await("a verdict on the files", func() bool {
		return strings.Contains(p.log(), filesAreWatched) || strings.Contains(p.log(), siteHasChanged)
	})
}

func TestWhatASiteDoesToItsFilesAtEachBootIsNoChange(t *testing.T) {
	t.Parallel()
	for name, atBoot := range map[string]string{
		"it sets the mode":        `chmod('rules.php', 0644);`,
		"it writes the same text": `$rules = '<?php';` + rewritesRules,
		"it writes a new text":    `$rules = '<?php // ' . hrtime(true);` + rewritesRules,
	} {
		t.Run(name, func(t *testing.T) {
			q := newLongLived(t)
			q.writeOld("rules.php", "<?php")
			q.writeOld("library.php", "<?php const VERSION = 1;")
			q.withOwnBootstrap(`usleep(20000);` + atBoot + `require 'rules.php'; require 'library.php';`)
			p := q.start("--log-level=debug")
			p.awaitVerdictOnFiles()
			q.lacks(p.log(), siteHasChanged)
			q.equal("templates", p.templatesStarted(), 1)

			q.writeOld("library.php", "<?php const VERSION = 2;")
			p.awaitLogged(filesAreWatched, 2)
			q.equal("changes, and the version after a deploy", []any{strings.Count(p.log(), siteHasChanged), q.evaluate("VERSION")}, "[1 2]")
		})
	}
}

func TestNewTextOfAFileThatEachBootTouchesIsUsedAndKeepsTheTemplate(t *testing.T) {
	q := newLongLived(t)
	q.writeOld("rules.php", "<?php const RULES = 1;")
	q.withOwnBootstrap(`usleep(20000); chmod('rules.php', 0644); require 'rules.php'; file_put_contents('booted', RULES, FILE_APPEND);`)
	p := q.start("--log-level=debug")
	p.awaitVerdictOnFiles()
	q.write("rules.php", "<?php const RULES = 2;")
	q.await("an idle worker, and the parent, to load the change", func() bool { return strings.Count(q.read("booted"), "2") >= 2 })
	q.equal("the rules, and templates", []any{q.evaluate("RULES"), p.templatesStarted()}, "[2 1]")
}

// startWithBootThatGoesWrong has a pool without workers, so the boot after a change is the parent's. It returns that one's pid.
func (q *queue) startWithBootThatGoesWrong(how string, words ...string) (p *pool, pid int) {
	q.writeOld("library.php", "<?php")
	q.withOwnBootstrap(`require 'library.php';`)
	p = q.start(append(words, "--min-workers=0", "--max-workers=1")...)
	p.awaitReadiness("200 ready")
	q.writeOld("library.php", `<?php is_file('booting') || file_put_contents('booting', getmypid() . "\n");`+how)
	return p, q.awaitPID("booting")
}

func TestBootThatHangsStopsNeitherTheWatchOnFilesNorADrain(t *testing.T) {
	q := newLongLived(t)
	p, _ := q.startWithBootThatGoesWrong(`sleep(600);`)
	q.writeOld("library.php", "<?php // mended")
	p.awaitLogged(siteHasChanged, 2)
	p.stop()
	q.awaitNoProcesses()
}

func TestMemoryGuardEndsABootOfTheParents(t *testing.T) {
	q := newLongLived(t)
	const leak = `ini_set('memory_limit', '-1'); for ($i = 0; $i < 40; $i++) { $held[] = str_repeat('x', 10 << 20); usleep(100000); } sleep(600);`
	_, pid := q.startWithBootThatGoesWrong(leak, "--memory-limit=200M")
	q.await("the boot to be ended", func() bool { return !testbed.Alive(pid) })
}
