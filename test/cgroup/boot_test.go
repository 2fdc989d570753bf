//go:build cgroup && !guest

// Package cgroup tests the pool against a real kernel's limits and OOM killer, in a virtual machine, so
// that no test writes to the cgroups of the machine that runs it.
package cgroup

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// pack makes the initramfs in $1. Modules are numbered in the order that they must be loaded.
const pack = `set -eu
CGO_ENABLED=0 go -C test test -c -tags cgroup,guest -o "$1/guest.test" ./cgroup
cp test/cgroup/init "$(command -v busybox)" "$1"
cp .cache/kernel/boot/vmlinuz-* "$1/../vmlinuz"
mkdir -p "$1/modules" "$1/etc/alternatives"
cp -rL /etc/php "$1/etc"
ln -s "$(readlink -f "$(command -v php)")" "$1/etc/alternatives/php"
n=10
for name in virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci netfs fscache 9pnet 9pnet_virtio 9p; do
	n=$((n + 1))
	find .cache/kernel -name "$name.ko*" -exec cp {} "$1/modules/$n-$name" ';'
done
cd "$1" && find . | cpio --quiet -o -H newc > ../initramfs`

func shared(tag, dir string) string {
	return "local,path=" + dir + ",mount_tag=" + tag + ",security_model=none,readonly=on,multidevs=remap"
}

func TestGuest(t *testing.T) {
	dir := t.TempDir()
	if _, err := testbed.Build(dir+"/root/queuety", false); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 9*time.Minute)
	defer cancel()
	// The kernel gives init these as variables.
	variables := "CHECKOUT=" + testbed.Root() + " QUEUETY_WORDPRESS_DIR=" + testbed.WordPressDir()
	var console bytes.Buffer
	for _, cmd := range []*exec.Cmd{
		exec.CommandContext(ctx, "sh", "-c", pack, "sh", dir+"/root"),
		exec.CommandContext(ctx, "qemu-system-x86_64", "-m", "2048", "-smp", "2", "-display", "none", "-serial", "stdio", "-no-reboot", "-nic", "none",
			"-kernel", dir+"/vmlinuz", "-initrd", dir+"/initramfs", "-append", "console=ttyS0 quiet loglevel=1 panic=-1 queuety_guest "+variables,
			"-virtfs", shared("usr", "/usr"), "-virtfs", shared("checkout", testbed.Root()), "-virtfs", shared("wordpress", testbed.WordPressDir())),
	} {
		cmd.Dir, cmd.Stdout, cmd.Stderr = testbed.Root(), io.MultiWriter(&console, os.Stdout), os.Stderr
		if err := cmd.Run(); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Contains(console.Bytes(), []byte("--- PASS")) || !bytes.Contains(console.Bytes(), []byte("guest status 0")) {
		t.Fatal("the tests in the guest did not pass")
	}
}
