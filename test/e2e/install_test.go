//go:build deploy

package e2e

import (
	"os"
	"runtime"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func TestDeployInstalledCopiesWorkWithTheCheckoutGone(t *testing.T) {
	q := newQueue(t)
	clone := q.path("clone")
	q.tool("git", "clone", "--quiet", "file://"+testbed.Root(), clone)
	// sh leaves this ~ to make. With another home, Go must be told where its caches are.
	q.tool("sh", "-ec", `export GOCACHE="$(go env GOCACHE)" GOMODCACHE="$(go env GOMODCACHE)" GOENV="$(go env GOENV)"
		HOME="$0" make -C "$0/clone" install dist PREFIX=~/prefix VERSION=v9.9.9`, q.dir)
	q.contains(q.tool("sh", "-c", "cd "+clone+"/dist && sha256sum -c SHA256SUMS"), "amd64.tar.gz: OK", "arm64.tar.gz: OK")
	archive := "queuety-pool-v9.9.9-linux-" + runtime.GOARCH
	q.tool("tar", "-C", q.dir, "-xzf", clone+"/dist/"+archive+".tar.gz")

	q.must(os.Mkdir(q.path("own"), 0o755))
	q.tool("sh", "-ec", `cd "$0/own"; cp ../clone/examples/child/main.go .; go mod init example.test/own
		go mod edit -replace github.com/queuety-pool/queuety-pool=../clone; go mod tidy; go build`, q.dir)
	q.must(os.RemoveAll(clone))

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
}
