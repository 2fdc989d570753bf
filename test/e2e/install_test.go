//go:build deploy

package e2e

import (
	"debug/elf"
	"os"
	"runtime"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func TestDeployInstalledCopiesWorkWithTheCheckoutGone(t *testing.T) {
	q := newQueue(t)
	clone := q.path("clone")
	q.tool("git", "clone", "--quiet", "file://"+testbed.Root(), clone)
	q.must(os.Symlink(testbed.Root()+"/.cache", clone+"/.cache"))
	// sh leaves this ~ to make. With another home, Go must be told where its caches are.
	q.tool("sh", "-ec", `export GOCACHE="$(go env GOCACHE)" GOMODCACHE="$(go env GOMODCACHE)" GOENV="$(go env GOENV)"
		HOME="$0" make -C "$0/clone" install dist PREFIX=~/prefix VERSION=v9.9.9`, q.dir)
	q.contains(q.tool("sh", "-c", "cd "+clone+"/dist && sha256sum -c SHA256SUMS"), "amd64.tar.gz: OK", "arm64.tar.gz: OK",
		"queuety-pool_9.9.9-1_amd64.deb: OK", "_arm64.deb: OK", "queuety-pool-9.9.9-1.x86_64.rpm: OK", ".aarch64.rpm: OK")
	q.tool("dpkg", "-x", clone+"/dist/queuety-pool_9.9.9-1_arm64.deb", q.path("arm"))
	program, err := elf.Open(q.path("arm/usr/bin/queuety-child"))
	q.must(err)
	q.equal("the machine of the package for arm64", program.Machine, elf.EM_AARCH64)
	archive := "queuety-pool-v9.9.9-linux-" + runtime.GOARCH
	q.tool("tar", "-C", q.dir, "-xzf", clone+"/dist/"+archive+".tar.gz")

	q.must(os.RemoveAll(clone))

	q.must(os.Mkdir(q.path("own"), 0o755))
	q.tool("sh", "-ec", `cd "$0/own"; cp "../$1/examples/child/main.go" .; go mod init example.test/own
		go mod edit -replace github.com/queuety-pool/queuety-pool="../$1"; go mod tidy; go build`, q.dir, archive)

	q.shell("hello", "true")
	for _, dir := range []string{"prefix/bin", archive} {
		pool := q.path(dir + "/queuety-pool")
		q.equal("version", q.tool(pool, "version"), "queuety-pool v9.9.9\n")
		q.add(job{Handler: "hello"}, do{})
		q.contains(q.tool(pool, append(q.words, "flush", "QUEUETY_CHILD=")...), "1 completed")
		q.add(job{Handler: "nothing"}, do{})
		q.contains(q.tool(pool, append(q.words, "flush", "--child="+q.path("own/own"))...), "1 completed")
	}
	q.contains(q.read("prefix/share/bash-completion/completions/queuety-pool"), "complete -o default")
	q.contains(q.tool(q.path("prefix/bin/queuety-pool"), "__complete", "ret"), "retry-buried")
	q.contains(q.read("prefix/lib/systemd/system/queuety-pool@.service"), "ExecStart="+q.path("prefix/bin/queuety-pool"))
	q.checkImage(q.path(archive))
}
