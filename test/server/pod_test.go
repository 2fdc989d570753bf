//go:build server

package server

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// staticPod is the pod that deploy/kubernetes describes, for a kubelet without a control plane. Such a
// pod can name no secret and no claim, so those become variables and a folder of the node.
func (g *guest) staticPod(variables map[string]string) string {
	type object = map[string]any
	var spec object
	secret := map[string]string{}
	shipped := yaml.NewDecoder(strings.NewReader(g.onHost(".cache/deploy/bin/kubectl kustomize deploy/kubernetes")))
	for {
		var manifest struct {
			Kind string
			Data map[string]string
			Spec struct{ Template struct{ Spec object } }
		}
		if shipped.Decode(&manifest) != nil {
			break
		}
		for name, encoded := range manifest.Data {
			secret[name] = g.onHost("echo '" + encoded + "' | base64 -d")
		}
		if manifest.Kind == "Deployment" {
			spec = manifest.Spec.Template.Spec
		}
	}
	maps.Copy(secret, variables)
	container := spec["containers"].([]any)[0].(object)
	delete(container, "envFrom")
	for _, name := range slices.Sorted(maps.Keys(secret)) {
		container["env"] = append(container["env"].([]any), object{"name": name, "value": secret[name]})
	}
	for _, volume := range spec["volumes"].([]any) {
		if volume := volume.(object); volume["persistentVolumeClaim"] != nil {
			delete(volume, "persistentVolumeClaim")
			volume["hostPath"] = object{"path": webSite.uploads()}
		}
	}
	pod, err := yaml.Marshal(object{"apiVersion": "v1", "kind": "Pod", "metadata": object{"name": "queuety-pool"}, "spec": spec})
	g.must(err)
	return string(pod)
}

const (
	manifest = "/etc/kubernetes/manifests/pool.yaml"
	// The pod is the first on the node's network.
	metrics   = "curl -s 10.88.0.2:9090/metrics"
	readiness = "curl -s -w ' %{http_code}' 10.88.0.2:9090/readyz"
	podStatus = "curl -sk https://127.0.0.1:10250/pods"
	poolLog   = "cat /var/log/kept/*"
	// container is a script that prints its id, and podGroup a word for the pod's cgroup.
	container = `ls /var/log/containers | sed -n 's/.*_pool-\(.*\).log/\1/p'`
	podGroup  = "/sys/fs/cgroup/kubepods.slice/*/*pod*-pod*.slice"
)

func TestPod(t *testing.T) {
	g := newGuest(t)
	g.layOutSite()
	g.buildImages(map[string]string{"site": "queuety-pool:1"})
	pod := g.staticPod(map[string]string{"WORDPRESS_DB_HOST": nodeAddress, "WORDPRESS_DB_PASSWORD": "secret", "QUEUETY_PARALLEL": "group:wide=12"})
	g.startNode("kubelet")
	g.write(manifest, pod)
	g.startKubelet("")

	g.step("it is ready, with two workers", podIsReady)
	g.step("it spawns no worker that the limit has no room for, and then grows to six", podGrowsWithinItsLimit)
	g.step("actions that wait their turn ask for no pod", serialActionsAskForNoPod)
	g.step("a leak is ended before the kernel kills", podOutlivesALeak)
	g.step("missed probes do not restart it", podOutlivesStarvation)
	g.step("preStop lets a long action finish", preStopDrains)
}

func podIsReady(g *guest) {
	g.await(podStatus, `"ready":true`)
	g.sh(keepLogs)
	g.await(metrics, `queuety_workers{state="idle"} 2`, "queuety_memory_limit_bytes 1.358954496e+09")
	g.contains(g.sh("ctr -n k8s.io tasks exec --exec-id doctor $("+container+") queuety-pool doctor"),
		"6 workers need", "the limit is 1296 MB", "actions ok", "cron ok", "pre-fork ok", "the pool runs as www-data", "the flags of the one that runs")
}

// enqueueWide adds actions that may run side by side.
func enqueueWide(g *guest, n int, code string) {
	g.php(webSite, fmt.Sprintf("for ($i = 0; $i < %d; $i++) { as_enqueue_async_action('probe', [<<<'CODE'\n%s\nCODE], 'wide'); }", n, code))
}

func podGrowsWithinItsLimit(g *guest) {
	enqueueWide(g, 2, `$held = str_repeat('x', 450 << 20); gate('large');`)
	g.await(webSite.notes(), "at large at large")
	enqueueWide(g, 8, `gate('small');`)
	g.await(poolLog, "not enough memory for another worker", "cgroup v2")
	g.contains(g.sh(metrics+` | awk '/^queuety_workers{/ { n += $2 } END { print n < 6 ? "fewer than six" : n }'`), "fewer than six")

	g.open(webSite, "large")
	g.await(metrics, `queuety_workers{state="busy"} 6`, "queuety_backlog_startable 2 ")
	g.open(webSite, "small")
	g.await(actions, "complete 10")
}

func serialActionsAskForNoPod(g *guest) {
	g.enqueue(webSite, slices.Repeat([]string{`gate('serial');`}, 5)...)
	g.await(webSite.notes(), "at serial")
	g.await(metrics, `queuety_backlog_claimable{queue="actions",source="actions"} 4`, "queuety_backlog_startable 0 ")
	g.open(webSite, "serial")
	g.await(actions, "complete 15")
}

func (g *guest) checkSameContainer() {
	g.Helper()
	g.contains(g.sh(podStatus), `"restartCount":0`)
	g.contains(g.sh("cat "+podGroup+"/memory.events"), "oom_kill 0")
}

func podOutlivesALeak(g *guest) {
	enqueueWide(g, 1, `gate('bystander');`)
	g.await(webSite.notes(), "at bystander")
	g.enqueue(webSite, `ini_set('memory_limit', '-1'); while (true) { $leak[] = str_repeat('x', 2 << 20); usleep(100000); }`)
	g.await(poolLog, "running out of memory")
	g.open(webSite, "bystander")
	g.await(actions, "complete 16 failed 1")
	g.checkSameContainer()
}

// podOutlivesStarvation gives the pod no time at all, for as many probes as make Kubernetes restart a container by default.
func podOutlivesStarvation(g *guest) {
	g.sh("echo 1 | tee " + podGroup + "/cgroup.freeze")
	g.await(`curl -sk https://127.0.0.1:10250/metrics/probes | awk '/Liveness.*failed/ && $2 >= 4 { print "four are missed" }'`, "four are missed")
	g.sh("echo 0 | tee " + podGroup + "/cgroup.freeze")
	g.enqueue(webSite, `note('after starving');`)
	g.await(actions, "complete 17 failed 1")
	g.checkSameContainer()
}

func preStopDrains(g *guest) {
	g.enqueue(webSite, `gate('long');`)
	g.await(webSite.notes(), "at long")
	g.sh("rm " + manifest)
	g.await(readiness, "draining 503")
	enqueueWide(g, 1, `note('too late');`)
	// The hook has begun the drain, and the action outlasts the 30 s that a pod gets by default.
	g.await(`test $(ps -o etimes= $(pgrep -f '^/usr/local/bin/queuety-pool drain')) -gt 35 && echo still draining`, "still draining")
	g.open(webSite, "long")
	g.await(poolLog, "pool stopped")
	g.await(`journalctl -o cat -u container-events | grep /tasks/delete | grep -c "$(ls /var/log/kept | sed 's/.*-//; s/.log//')"`, "1")
	g.equal("actions", g.sh(actions), "complete 18 failed 1 pending 1")
	g.equal("exits with an error", g.sh(badExits), "")
}
