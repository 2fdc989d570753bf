//go:build server

package server

import (
	"os"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file makes the guest a node of Kubernetes.

// nodeAddress is where pods reach the database, and the API server.
const nodeAddress = "10.88.0.1"

// webSite is the web server's copy of the site in the image. Only its uploads are shared with the pods.
var webSite = site{dir: "/var/www/html", user: "www-data"}

// bases makes the images that a user would bring: a site with its PHP, and a Go service's worker. The sandbox only waits.
const bases = `site=$(buildah from scratch)
buildah add --quiet "$site" .cache/guest/base.tar /
buildah copy --quiet "$site" "$1/site" /var/www/html
buildah config --workingdir /var/www/html --env PATH=/usr/local/bin:/usr/bin "$site"
buildah commit --quiet --rm "$site" site

service=$(buildah from scratch)
CGO_ENABLED=0 go -C test build -o "$(buildah mount "$service")/usr/local/bin/worker" ./scripted
buildah commit --quiet --rm "$service" service

sandbox=$(buildah from scratch)
cp --parents --dereference /bin/sleep $(ldd /bin/sleep | grep -o '/[^ ]*') "$(buildah mount "$sandbox")"
buildah config --entrypoint '["/bin/sleep", "infinity"]' "$sandbox"
buildah commit --quiet --rm "$sandbox" "docker-archive:$1/images/sandbox.tar:sandbox:1"`

// buildImages builds deploy/Dockerfile on each of the bases, under the tag that is its value.
func (g *guest) buildImages(tags map[string]string) {
	if os.Geteuid() != 0 {
		g.Fatal("building the image needs root")
	}
	g.onHost(`mkdir "$FILES/images" "$FILES/bin"`)
	images, err := testbed.NewImages(g.dir)
	g.must(err)
	_, err = images.Shell(bases, g.files())
	g.must(err)
	for base, tag := range tags {
		g.must(images.BuildPool(testbed.Root(), base, base+"-pool"))
		_, err = images.Shell(`buildah push --quiet "$1-pool" "docker-archive:$2/images/$1.tar:$3"`, base, g.files(), tag)
		g.must(err)
	}
}

const containerdConfig = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "sandbox:1"
cni = {bin_dir = "/usr/lib/cni", conf_dir = "/etc/cni/net.d"}
containerd.runtimes.runc = {runtime_type = "io.containerd.runc.v2", options = {SystemdCgroup = true}}`

const podNetwork = `{"cniVersion": "0.4.0", "name": "pods", "plugins": [
	{"type": "bridge", "bridge": "cni0", "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}]}`

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /etc/kubernetes/manifests
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: systemd
makeIPTablesUtilChains: false
address: 127.0.0.1
authentication: {webhook: {enabled: false}, anonymous: {enabled: true}}
authorization: {mode: AlwaysAllow}`

// startNode boots the guest, and starts all but the kubelet. programs are those of Kubernetes that it needs.
func (g *guest) startNode(programs string) {
	g.onHost(`cd .cache/deploy/bin && cp ` + programs + ` "$FILES/bin"`)
	g.evidence = "journalctl --no-pager -n 40; tail -n 40 /var/log/pods/*/*/*.log /var/log/kept/*"
	g.boot(6144)
	g.write("/etc/containerd/config.toml", containerdConfig)
	g.write("/etc/cni/net.d/pods.conflist", podNetwork)
	g.write("/etc/kubernetes/kubelet.yaml", kubeletConfig)
	g.write("/etc/mysql/mariadb.conf.d/99-pods.cnf", "[mariadbd]\nbind-address = 0.0.0.0\nskip-name-resolve")
	g.sh(`ip link add cni0 type bridge; ip address add ` + nodeAddress + `/24 dev cni0; ip link set cni0 up
		mkdir -p /etc/kubernetes/manifests /var/log/kept; systemctl restart mariadb containerd
		for image in /mnt/images/*; do ctr -n k8s.io images import "$image"; done
		systemd-run --unit=container-events ctr -n k8s.io events`)
	g.installSite(webSite)
}

func (g *guest) startKubelet(flags string) {
	g.sh("systemd-run --unit=kubelet /mnt/bin/kubelet --config=/etc/kubernetes/kubelet.yaml --node-ip=" + nodeAddress + " " + flags)
}

// keepLogs links the logs of the pools that run now, since the kubelet deletes a stopped container's.
const keepLogs = `ctr -n k8s.io tasks list --quiet | while read -r id; do
	find /var/log/containers -name "*_pool-$id.log" -exec ln -Lf {} /var/log/kept \;
done`

// badExits is a script that prints each exit of a pool or its hook whose status is not 0, which containerd leaves out.
const badExits = `for log in /var/log/kept/*; do
	id=${log##*-}; journalctl -o cat -u container-events | grep /tasks/exit | grep "${id%.log}" | grep exit_status || true
done`
