//go:build server

package server

import (
	"fmt"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

const kubeconfig = `apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", insecure-skip-tls-verify: true}}]
users: [{name: test, user: {token: test}}]
contexts: [{name: test, context: {cluster: test, user: test}}]`

const controlPlane = `cd /etc/kubernetes; openssl genrsa -out key 2048; echo test,test,1,system:masters >tokens
systemd-run --unit=etcd /mnt/bin/etcd --data-dir=/run/etcd
systemd-run --unit=api -p Restart=always /mnt/bin/kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=` + nodeAddress + ` \
	--token-auth-file=$PWD/tokens --service-account-key-file=$PWD/key --service-account-signing-key-file=$PWD/key \
	--service-account-issuer=https://guest --service-cluster-ip-range=10.0.0.0/24 --enable-priority-and-fairness=false \
	--feature-gates=SizeBasedListCostEstimate=false`

const controllers = `common="--kubeconfig=/root/.kube/config --leader-elect=false --secure-port=0"
systemd-run --unit=scheduler /mnt/bin/kube-scheduler $common
systemd-run --unit=controllers /mnt/bin/kube-controller-manager $common --node-monitor-grace-period=10m \
	--controllers=deployment,replicaset,job,ttl-after-finished,serviceaccount,disruption,nodelifecycle,persistentvolume-binder`

// What a user adds to the shipped files. The volume is the web server's.
const (
	shopOverlay = `resources: [../deploy/kubernetes, uploads.yaml]
secretGenerator:
  - {name: queuety-pool, behavior: merge, literals: [WORDPRESS_DB_HOST=` + nodeAddress + `, WORDPRESS_DB_PASSWORD=secret, "QUEUETY_PARALLEL=group:wide=4"]}`
	uploads = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: uploads},
  spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], hostPath: {path: /var/www/html/wp-content/uploads}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: wordpress-uploads},
  spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`
	serviceOverlay = `resources: [../deploy/kubernetes-go]
images: [{name: queuety-pool, newName: service-pool}]
secretGenerator:
  - {name: queuety-pool, behavior: merge, literals: ["QUEUETY_DSN=mysql://app:secret@` + nodeAddress + `/app", ` + script.DirVariable + `=/tmp]}`
)

const (
	readyPods = "kubectl get deployment queuety-pool -o jsonpath='{.status.readyReplicas} ready of {.status.replicas}, {.status.updatedReplicas} new'"
	drained   = `grep -l '"pool stopped"' /var/log/kept/* | wc -l`
	draining  = `grep -l '"draining"' /var/log/kept/* | wc -l`
)

func TestCluster(t *testing.T) {
	g := newGuest(t)
	g.layOutSite()
	g.buildImages(map[string]string{"site": "queuety-pool:1", "service": "service-pool:1"})
	g.onHost(`cp -R deploy "$FILES"; make build BIN="$FILES/bin"`)
	g.startNode("etcd kube-apiserver kube-controller-manager kube-scheduler kubectl kubelet")
	g.write("/root/.kube/config", kubeconfig)
	g.sh(controlPlane)
	g.await("curl -sk -H 'Authorization: Bearer test' -w ' %{http_code}' https://127.0.0.1:6443/readyz", "ok 200")
	g.sh(controllers)
	g.startKubelet("--kubeconfig=/root/.kube/config")
	g.sh("cp -R /mnt/deploy /root; kubectl label namespace/default pod-security.kubernetes.io/enforce=restricted")

	g.step("a Go service", serviceRolls)
	g.step("a shop", shopRolls)
}

// roll replaces both pods, and returns once the old ones have stopped. It calls release when they are draining.
func roll(g *guest, release func()) {
	g.sh("rm -f /var/log/kept/*; " + keepLogs + "; kubectl rollout restart deployment/queuety-pool")
	g.await(draining, "1")
	release()
	g.await(drained, "2")
	g.await(readyPods, "2 ready of 2, 2 new")
	g.equal("restarts of containers", g.sh("kubectl get pods -l app.kubernetes.io/name=queuety-pool -o jsonpath='{..restartCount}' | tr -d '0 '"), "")
	g.equal("exits with an error", g.sh(badExits), "")
}

func serviceRolls(g *guest) {
	g.sh(`mariadb -e "CREATE DATABASE app; CREATE USER app IDENTIFIED BY 'secret'; GRANT ALL ON app.* TO app"`)
	g.write("/root/service/kustomization.yaml", serviceOverlay)
	g.sh("kubectl apply -k /root/service")
	g.await(readyPods, "2 ready of 2")

	const jobs = `mariadb -N app -e "SELECT status, attempts, COUNT(*) FROM wp_queuety_jobs GROUP BY 1, 2"`
	g.sh(fmt.Sprintf(`yes '{"handler": "go", "payload": %s}' | head -n 48 | queuety-pool dispatch --dsn=mysql://app:secret@127.0.0.1/app`,
		script.Script{Sleep: 40 * time.Second}.JSON()))
	g.await(jobs, "processing 1 12")
	roll(g, func() {})
	g.await(jobs, "completed 1 48")
	g.sh("kubectl delete -k /root/service --ignore-not-found; kubectl delete replicasets,pods --all")
}

func shopRolls(g *guest) {
	g.write("/root/shop/kustomization.yaml", shopOverlay)
	g.write("/root/shop/uploads.yaml", uploads)
	g.sh("kubectl apply -k /root/shop")
	g.await(readyPods, "2 ready of 2")

	enqueueWide(g, 12, `gate('roll');`)
	g.await(webSite.notes()+" | grep -c 'at roll'", "4")
	roll(g, func() { g.open(webSite, "roll") })
	g.await(actions, "complete 12")
	g.equal("runs", g.sh(webSite.notes()+" | sort | uniq -c | xargs"), "12 at roll 12 past roll")
}
