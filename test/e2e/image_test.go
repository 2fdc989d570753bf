//go:build deploy

package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// bareBase has a shell, a handler, no /tmp, and a stand-in for the official images' builder of PHP extensions.
const bareBase = `base=$(buildah from scratch)
root=$(buildah mount "$base")
cp --parents --dereference /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*') "$root"
mkdir "$root/handlers"
printf '#!/bin/sh\nwhile read -r name id rest; do [ "$name" != Uid: ] || echo "run by $id"; done </proc/self/status\n' >"$root/handlers/who"
printf '#!/bin/sh\necho "$1" >/built\n' >"$root/bin/docker-php-ext-install"
chmod -R a+rX "$root"
chmod 755 "$root/bin/docker-php-ext-install"
chmod 755 "$root/handlers/who"
buildah config --env PATH=/usr/local/bin:/bin "$base"
buildah commit --quiet "$base" bare`

// checkImage builds one from the source in that directory, and has it run a job.
func (q *queue) checkImage(source string) {
	if os.Geteuid() != 0 {
		q.Skip("buildah's chroot isolation is only used as root")
	}
	q.must(os.Chmod(q.dir, 0o755))
	images, err := testbed.NewImages(q.dir)
	q.must(err)
	buildah := func(words ...string) string {
		output, err := images.Shell(`buildah "$@"`, words...)
		q.must(err)
		return output
	}
	_, err = images.Shell(bareBase)
	q.must(err)
	q.must(images.BuildPool(source, "bare", "pool"))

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
	p := q.launch(images.Buildah(slices.Concat(run, config.Entrypoint, config.Cmd, []string{q.mark()})...))
	q.await("the job, or the pool's end", func() bool { return q.state(id) == "completed 1" || p.Gone() })
	q.equal("the job", q.state(id), "completed 1")
	p.awaitLog("run by 33")
	q.contains(p.log(), `"version":"v9.9.9"`, `"min":2,"max":20,`)
	q.equal("readiness", p.get("/readyz"), "200 ready")
	q.contains(strings.Join(strings.Fields(buildah(slices.Concat(run, config.Entrypoint, []string{"doctor"})...)), " "), "QUEUETY_MIN_WORKERS 2", "20 workers need")
	q.contains(buildah(slices.Concat(run, config.Entrypoint, []string{"drain"})...), "Drained.")
	q.equal("what was built, and what is left of the step", buildah(slices.Concat(run, []string{"/bin/sh", "-c", "read -r name </built; echo $name /tmp/add*"})...), "pcntl /tmp/add*")
}
