package e2e

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// threadedLibrary does as grpc does: it starts a thread as it loads, and at exit waits for that to answer.
const threadedLibrary = `#include <pthread.h>
#include <semaphore.h>
static sem_t stop, stopped;
static void *serve(void *unused) { while (sem_wait(&stop)) {} sem_post(&stopped); return unused; }
__attribute__((constructor)) static void begin(void) {
	pthread_t thread;
	sem_init(&stop, 0, 0), sem_init(&stopped, 0, 0), pthread_create(&thread, 0, serve, 0);
}
__attribute__((destructor)) static void end(void) { sem_post(&stop); while (sem_wait(&stopped)) {} }
`

func TestPHPThatStartsThreadsGetsNoTemplate(t *testing.T) {
	q := newLongLived(t)
	output, err := exec.Command("gcc", "-shared", "-fPIC", "-pthread", "-o", q.path("threads.so"), q.write("threads.c", threadedLibrary)).CombinedOutput()
	if err != nil {
		t.Fatalf("gcc: %v: %s", err, output)
	}
	q.with("--php=" + q.write("threaded-php", "#!/bin/sh\nLD_PRELOAD="+q.path("threads.so")+` exec php "$@"`))
	const cause = "PHP has 2 threads as it starts"
	q.contains(q.finding("pre-fork"), "warn ", cause)

	p := q.start("--isolation=job")
	for range 2 {
		q.addPHP(atShutdown("exit"))
	}
	q.awaitHooks("exit exit")
	q.equal("templates", testbed.Templates(p.pid()), "[]")
	p.stop()
	q.equal("warnings, and those with the cause", []int{len(p.warningsOfPHP()), strings.Count(p.log(), cause)}, "[1 1]")
}

func TestForksAndTheirStraysAreFollowedUnderAHardLimitOnFileLocks(t *testing.T) {
	q := newLongLived(t)
	p := q.launch(q.limited("--locks=1024", nil, "--workers=2"))
	p.awaitIdle(2)
	q.addPHP(escapes("spared") + `sleep(600);`)
	spared := q.awaitPID("spared")
	doomed := q.addPHP(escapes("stray") + `file_put_contents('php', getmypid() . "\n"); sleep(600);`)
	php, stray := q.awaitPID("php"), q.awaitPID("stray")
	q.equal("warnings", p.warningsOfPHP(), "[]")
	q.equal("the parent of its PHP", testbed.Stat(php).PPID, p.template())
	q.kill(php, syscall.SIGKILL)
	q.awaitState(doomed, "buried 1")
	q.equal("its stray, and its neighbour's, are alive", []bool{testbed.Alive(stray), testbed.Alive(spared)}, "[false true]")
}

func TestHardLimitsThatLeaveNoRoomForAMarkAreNamed(t *testing.T) {
	q := newLongLived(t)
	limited := func(words ...string) *pool {
		cmd := q.limited("--locks=1024", nil, words...)
		cmd.Args = append([]string{"prlimit", "--rss=1000000000"}, cmd.Args[1:]...)
		return q.launch(cmd)
	}
	const advice = "lift ulimit -Hx or -Hm"
	limited("doctor").awaitLog(advice)
	p := limited()
	q.awaitState(q.addPHP(""), "completed 1")
	p.awaitLog(advice)
	q.lacks(p.log(), "invalid argument")
}
