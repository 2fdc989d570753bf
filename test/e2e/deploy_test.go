//go:build deploy

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/user"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// tool runs a program in the checkout, and returns what it prints.
func (q *queue) tool(program string, words ...string) string {
	q.Helper()
	cmd := testbed.Command(program, words...)
	cmd.Dir = testbed.Root()
	output, err := cmd.CombinedOutput()
	if err != nil {
		q.Fatalf("%s %v: %v\n%s", program, words, err, output)
	}
	return string(output)
}

// localised points a file of deploy/ at the test's binary, directory and user.
func (q *queue) localised(name string) string {
	me, err := user.Current()
	q.must(err)
	return strings.NewReplacer("/usr/bin/queuety-pool", binaries.Pool(), "/usr/bin/env queuety-pool", binaries.Pool(),
		"/var/www/html", q.dir, "www-data", me.Username).Replace(q.deployFile(name))
}

// startAPIServer starts a control plane with no nodes on loopback, and returns kubectl's words for it.
func (q *queue) startAPIServer() []string {
	etcd, peer, api := "http://"+testbed.FreeAddress(), "http://"+testbed.FreeAddress(), testbed.FreeAddress()
	_, port, _ := net.SplitHostPort(api)
	q.tool("openssl", "genrsa", "-out", q.path("key"), "2048")
	q.launch(testbed.Command("etcd", q.mark(), "--data-dir="+q.path("etcd"), "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls="+peer))
	q.launch(testbed.Command("kube-apiserver", q.mark(), "--etcd-servers="+etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port,
		"--endpoint-reconciler-type=none", "--cert-dir="+q.path("certs"), "--token-auth-file="+q.write("tokens", "test,test,1,system:masters\n"),
		"--service-account-key-file="+q.path("key"), "--service-account-signing-key-file="+q.path("key"), "--service-account-issuer=https://"+api,
		"--service-cluster-ip-range=10.0.0.0/24"))
	words := []string{"--kubeconfig=" + q.write("kubeconfig", ""), "--cache-dir=" + q.path("cache"), "--server=https://" + api, "--token=test", "--insecure-skip-tls-verify"}
	q.await("the API server", func() bool {
		return testbed.Command("kubectl", append(words, "get", "namespace/default")...).Run() == nil
	})
	return words
}

func TestDeployManifestsPassAServerSideDryRun(t *testing.T) {
	q := newQueue(t)
	connect := q.startAPIServer()
	kubectl := func(words ...string) string { return q.tool("kubectl", append(words, connect...)...) }
	kubectl("label", "namespace/default", "pod-security.kubernetes.io/warn=restricted")

	keda := regexp.MustCompile(`"Dir": "(.*)"`).FindStringSubmatch(q.tool("go", "mod", "download", "-json", "github.com/kedacore/keda/v2@v2.17.2"))[1]
	kubectl("create", "-f", keda+"/config/crd/bases/keda.sh_scaledobjects.yaml")
	kubectl("wait", "--for=condition=established", "crd/scaledobjects.keda.sh")

	dryRun := []string{"apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-k"}
	q.contains(kubectl(append(dryRun, "deploy/kubernetes")...), "deployment.apps/", "secret/", "poddisruptionbudget.policy/")
	q.contains(kubectl(append(dryRun, "deploy/kubernetes-go")...), "deployment.apps/", "secret/", "job.batch/")
	q.contains(kubectl(append(dryRun, "deploy/keda")...), "scaledobject.keda.sh/")
}

func TestDeployMemoryIsWhatDoctorAsksFor(t *testing.T) {
	q := newStandIn(t)
	// The files must also serve a PHP that cannot fork, which needs the most.
	q.withINI("opcache.enable=0")
	need := regexp.MustCompile(`6 workers need (\d+) MB`).FindStringSubmatch(q.run("doctor", "--max-workers=6"))[1]
	q.withINI("")
	q.contains(strings.Join(strings.Fields(q.run("doctor", "--max-workers=6", "--memory-limit="+need)), " "), "pre-fork ok", "memory ok")
	q.contains(q.deployFile(shippedPod), "memory: "+need+"Mi")
	q.contains(q.deployFile("compose.yaml"), "mem_limit: "+need+"m")
}

func TestDeployAlertsAreValidAndNameRealMetrics(t *testing.T) {
	q := newQueue(t)
	q.tool("promtool", "check", "rules", "deploy/prometheus/alerts.yaml")
	q.tool("promtool", "test", "rules", "deploy/prometheus/alerts_test.yaml")
	q.add(job{Queue: "unserved"}, do{})
	p := q.start()
	p.awaitIdle(1)
	p.awaitMetric("unserved_claimable", 1)
	metrics := strings.TrimPrefix(p.get("/metrics"), "200 ") + "\n"
	q.contains(metrics, q.shippedMetrics()...)
	q.tool("sh", "-c", "promtool check metrics < "+q.write("metrics", metrics))
}

// threeSites is a promtool test of a query. Ours has 10 jobs that could start, 90 that could not and 3 running, on two pods.
const threeSites = `tests:
  - interval: 1m
    input_series:
      - {values: "10", series: 'queuety_backlog_startable{namespace="default",pod="queuety-pool-5d4f8-a"}'}
      - {values: "10", series: 'queuety_backlog_startable{namespace="default",pod="queuety-pool-5d4f8-b"}'}
      - {values: "100", series: 'queuety_backlog_claimable{namespace="default",pod="queuety-pool-5d4f8-a",queue="actions"}'}
      - {values: "1", series: 'queuety_workers{namespace="default",pod="queuety-pool-5d4f8-a",state="busy"}'}
      - {values: "2", series: 'queuety_workers{namespace="default",pod="queuety-pool-5d4f8-b",state="busy"}'}
      - {values: "4", series: 'queuety_workers{namespace="default",pod="queuety-pool-5d4f8-b",state="idle"}'}
      - {values: "500", series: 'queuety_backlog_startable{namespace="shop",pod="queuety-pool-77c9b-c"}'}
      - {values: "6", series: 'queuety_workers{namespace="shop",pod="queuety-pool-77c9b-c",state="busy"}'}
      - {values: "900", series: 'queuety_backlog_startable{namespace="default",pod="queuety-pool-blog-68b7d-d"}'}
      - {values: "6", series: 'queuety_workers{namespace="default",pod="queuety-pool-blog-68b7d-d",state="busy"}'}
    promql_expr_test:
      - {expr: %q, eval_time: 0m, exp_samples: [{labels: "{}", value: 13}]}
`

func TestDeployKEDAScalesOnItsOwnSiteAlone(t *testing.T) {
	q := newQueue(t)
	var scaled struct {
		Spec struct {
			Triggers []struct{ Metadata struct{ Query string } }
		}
	}
	q.must(yaml.Unmarshal([]byte(q.deployFile("keda/scaled-object.yaml")), &scaled))
	q.tool("promtool", "test", "rules", q.write("sites.yaml", fmt.Sprintf(threeSites, scaled.Spec.Triggers[0].Metadata.Query)))
}

func TestDeployComposeFileAndUnitAreValid(t *testing.T) {
	q := newQueue(t)
	edited := strings.Replace(q.deployFile("compose.yaml"), "      QUEUETY_SOURCES:", "      QUEUETY_BATCH: 8\n      QUEUETY_SOURCES:", 1)
	q.contains(q.tool("docker-compose", "-f", q.write("deploy/compose.yaml", edited), "config", "DB_PASSWORD=unused"), "stop_grace_period: 1h6m40s")
	var compose struct {
		Services map[string]struct{ Environment map[string]string }
	}
	q.must(yaml.Unmarshal([]byte(q.tool("docker-compose", "-f", q.path("deploy/compose.yaml"), "config", "DB_PASSWORD=unused")), &compose))
	variables := compose.Services["pool"].Environment
	q.equal("an added variable, and the database's", variables["QUEUETY_BATCH"]+" "+variables["WORDPRESS_DB_HOST"], "8 db")

	for name, shipped := range map[string]string{"queuety-pool@tmp.service": shippedUnit, "queuety-pool-host.service": "systemd/queuety-pool-host.service"} {
		unit := q.write(name, q.localised(shipped))
		q.must(os.Chmod(unit, 0o644))
		q.equal("systemd's complaints", q.tool("systemd-analyze", "verify", "--man=no", unit), "")
	}
}

func TestDeploySupervisordRunsAndDrainsThePool(t *testing.T) {
	q := newQueue(t)
	config := q.write("supervisord.conf", fmt.Sprintf("[supervisord]\nnodaemon=true\nlogfile=%[1]s/log\npidfile=%[1]s/pid\nchildlogdir=%[1]s\n%s",
		q.dir, q.localised("supervisord/queuety-pool.conf")))
	id := q.add(job{}, do{Gate: "go"})
	supervisord := q.launch(testbed.Command("supervisord", append(q.words, "-c", config)...))
	q.awaitStart(id, 1)
	supervisord.Signal(syscall.SIGTERM)
	supervisord.awaitLog("waiting for queuety-pool to die")
	q.open("go")
	supervisord.awaitExit(0)
	q.contains(supervisord.log(), "stopped: queuety-pool (exit status 0)")
	q.equal("the job", q.state(id), "completed 1")
}
