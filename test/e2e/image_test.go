//go:build deploy

package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// standInBases makes two images from this machine's files, so that no registry is asked. That for Go
// is only links into a /usr that the build mounts. The other has a shell, a handler, no /tmp, and a
// stand-in for the official images' builder of PHP extensions.
const standInBases = `set -eu
builder=$(buildah "$@" from scratch)
root=$(buildah "$@" mount "$builder")
mkdir "$root/tmp"
for dir in bin lib lib64; do ln -s "usr/$dir" "$root/$dir"; done
buildah "$@" config --env PATH=/go/root/bin:/usr/bin --env GOMODCACHE=/go/modules --env GOCACHE=/go/cache \
	--env GOPROXY=off --env GOTOOLCHAIN=local "$builder"
buildah "$@" commit --quiet "$builder" "$GO_IMAGE"

base=$(buildah "$@" from scratch)
root=$(buildah "$@" mount "$base")
cp --parents --dereference /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*') "$root"
mkdir "$root/handlers"
printf '#!/bin/sh\nwhile read -r name id rest; do [ "$name" != Uid: ] || echo "run by $id"; done </proc/self/status\n' >"$root/handlers/who"
printf '#!/bin/sh\necho "$1" >/built\n' >"$root/bin/docker-php-ext-install"
chmod -R a+rX "$root"
chmod 755 "$root/bin/docker-php-ext-install"
chmod 755 "$root/handlers/who"
buildah "$@" config --env PATH=/usr/local/bin:/bin "$base"
buildah "$@" commit --quiet "$base" bare`

func TestDeployImageBuildsAndRunsAJob(t *testing.T) {
	q := newQueue(t)
	if os.Geteuid() != 0 {
		t.Skip("buildah's chroot isolation is only used as root")
	}
	q.must(os.Chmod(q.dir, 0o755))
	storage := []string{"--root=" + q.path("images"), "--runroot=" + q.path("run"), "--storage-driver=vfs"}
	buildah := func(words ...string) string {
		return strings.TrimSpace(q.tool("buildah", slices.Concat(storage, words)...))
	}
	goEnv := func(name string) string { return strings.TrimSpace(q.tool("go", "env", name)) }

	_, afterFrom, _ := strings.Cut(q.deployFile("Dockerfile"), "\nFROM ")
	q.tool("sh", append([]string{"GO_IMAGE=" + strings.Fields(afterFrom)[0], q.write("bases", standInBases)}, storage...)...)
	q.tool("go", "mod", "download")
	buildah("build", "--isolation=chroot", "--pull-never", "--format=docker", "--file=deploy/Dockerfile", "--tag=pool",
		"--build-arg=BASE=bare", "--build-arg=VERSION=v9.9.9", "--volume=/usr:/usr:ro", "--volume="+goEnv("GOROOT")+":/go/root:ro",
		"--volume="+goEnv("GOMODCACHE")+":/go/modules:ro", "--volume="+goEnv("GOCACHE")+":/go/cache", ".")

	var image struct {
		Docker struct {
			Config struct{ Entrypoint, Cmd []string }
		}
	}
	q.must(json.Unmarshal([]byte(buildah("inspect", "--type=image", "pool")), &image))
	config := image.Docker.Config
	run := []string{
		"run", "--isolation=chroot", "--env=QUEUETY_DSN=" + q.db.DSN(server.Address), "--env=QUEUETY_HANDLERS=/handlers",
		"--env=QUEUETY_LISTEN=127.0.0.1:0", "--env=QUEUETY_MAX_WORKERS=20", "--env=" + q.mark(), buildah("from", "--pull-never", "pool"), "--",
	}
	id := q.add(job{Handler: "who"}, do{})
	p := q.launch(testbed.Command("buildah", slices.Concat(storage, run, config.Entrypoint, config.Cmd, []string{q.mark()})...))
	q.await("the job, or the pool's end", func() bool { return q.state(id) == "completed 1" || p.Gone() })
	q.equal("the job", q.state(id), "completed 1")
	p.awaitLog("run by 33")
	q.contains(p.log(), `"version":"v9.9.9"`, `"min":2,"max":20,`)
	q.equal("readiness", p.get("/readyz"), "200 ready")
	q.contains(buildah(slices.Concat(run, config.Entrypoint, []string{"drain"})...), "Drained.")
	q.equal("what was built, and what is left of the step", buildah(slices.Concat(run, []string{"/bin/sh", "-c", "read -r name </built; echo $name /tmp/add*"})...), "pcntl /tmp/add*")
}
