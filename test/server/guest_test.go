//go:build server

// Package server installs and runs the pool as its users do, on a Debian server in a virtual machine
// that has no network device. It has a real systemd, package manager, containerd and kubelet.
package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// patience only bounds a failing test. The guest is emulated, and some twenty times slower than its host.
const patience = 8 * time.Minute

// guest is a new server, with a disk of the test's files at /mnt.
type guest struct {
	*testing.T
	dir string
	// agent is the connection to qemu-guest-agent, which runs commands as root.
	agent   net.Conn
	answers *json.Decoder
	// evidence is a script whose output explains a failure.
	evidence string
}

// newGuest has yet to boot, so that the test can put its files in g.files().
func newGuest(t *testing.T) *guest {
	g := &guest{T: t, dir: t.TempDir(), evidence: "journalctl --no-pager -n 60"}
	g.must(os.Mkdir(g.files(), 0o755))
	return g
}

// in is the same guest for a subtest.
func (g *guest) in(t *testing.T) *guest {
	sub := *g
	sub.T = t
	return &sub
}

// step runs a part of a test that the later ones build on.
func (g *guest) step(name string, run func(*guest)) {
	passed := g.Run(name, func(t *testing.T) {
		sub := g.in(t)
		defer func() { g.answers = sub.answers }()
		run(sub)
	})
	if !passed {
		g.FailNow()
	}
}

func (g *guest) files() string { return filepath.Join(g.dir, "files") }

func (g *guest) must(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

// onHost runs a script in the checkout, with the guest's files in $FILES.
func (g *guest) onHost(script string) string {
	g.Helper()
	cmd := exec.Command("sh", "-euc", script)
	cmd.Dir, cmd.Env = testbed.Root(), append(os.Environ(), "FILES="+g.files())
	output, err := cmd.CombinedOutput()
	if err != nil {
		g.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func (g *guest) boot(memoryMB int) {
	made := filepath.Join(testbed.Root(), ".cache/guest")
	g.onHost(`chmod -R a+rX "$FILES" && cp --sparse=always .cache/guest/disk "$FILES/../disk" && /usr/sbin/mkfs.ext4 -q -d "$FILES" "$FILES.ext4" 3G`)
	qemu, err := testbed.Start(testbed.Command("qemu-system-x86_64", "-m", fmt.Sprint(memoryMB), "-smp", "2", "-display", "none", "-nic", "none",
		"-kernel", made+"/kernel", "-initrd", made+"/initrd", "-append", "root=/dev/vda rw console=ttyS0 quiet systemd.show_status=yes mitigations=off tsc=reliable",
		"-serial", "file:"+g.dir+"/console", "-device", "virtio-rng-pci",
		"-drive", "if=virtio,format=raw,cache=unsafe,file="+g.dir+"/disk", "-drive", "if=virtio,format=raw,readonly=on,file="+g.files()+".ext4",
		"-chardev", "socket,id=agent,server=on,wait=off,path="+g.dir+"/agent",
		"-device", "virtio-serial", "-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0"))
	g.must(err)
	g.Cleanup(func() {
		if g.Failed() && g.greet() {
			evidence, _ := g.try(g.evidence)
			g.Log(evidence)
		}
		qemu.Stop()
	})
	testbed.Eventually(time.Minute, func() bool {
		g.agent, err = net.Dial("unix", g.dir+"/agent")
		return err == nil
	})
	g.must(err)
	g.awaitBoot("")
}

const bootID = "cat /proc/sys/kernel/random/boot_id"

func (g *guest) awaitBoot(after string) {
	booted := testbed.Eventually(patience, func() bool {
		if !g.greet() {
			return false
		}
		id, err := g.try(bootID)
		return err == nil && id != after
	})
	if !booted {
		console, _ := os.ReadFile(g.dir + "/console")
		g.Fatalf("the guest has not booted:\n%s", console[max(len(console)-4000, 0):])
	}
	g.sh("systemctl is-system-running --wait || systemctl --failed")
}

// greet reports whether the agent answers, and skips any answers that are left from before.
func (g *guest) greet() bool {
	token := rand.Int32()
	g.answers = json.NewDecoder(g.agent)
	_ = g.agent.SetDeadline(time.Now().Add(5 * time.Second))
	_, _ = fmt.Fprintf(g.agent, `{"execute": "guest-sync", "arguments": {"id": %d}}`, token)
	for {
		var answer struct{ Return any }
		if err := g.answers.Decode(&answer); err != nil {
			return false
		}
		if answer.Return == float64(token) {
			return true
		}
	}
}

func (g *guest) call(command string, arguments map[string]any, result any) error {
	_ = g.agent.SetDeadline(time.Now().Add(time.Minute))
	if err := json.NewEncoder(g.agent).Encode(map[string]any{"execute": command, "arguments": arguments}); err != nil {
		return err
	}
	answer := struct {
		Return any
		Error  struct{ Desc string }
	}{Return: result}
	if err := g.answers.Decode(&answer); err != nil || answer.Error.Desc == "" {
		return err
	}
	return errors.New(answer.Error.Desc)
}

// try runs a script in the guest, and returns all that it prints.
func (g *guest) try(script string) (string, error) {
	var started struct{ PID int }
	err := g.call("guest-exec", map[string]any{
		"path": "/bin/sh", "arg": []string{"-ec", "exec 2>&1\n" + script}, "capture-output": true,
		"env": []string{"PATH=/usr/sbin:/usr/bin:/mnt/bin", "HOME=/root", "LANG=C.UTF-8"},
	}, &started)
	var status struct {
		Exited           bool
		ExitCode, Signal int
		Output           []byte `json:"out-data"`
	}
	for deadline := time.Now().Add(patience); err == nil && !status.Exited; {
		if time.Now().After(deadline) {
			return "", errors.New("it does not end")
		}
		time.Sleep(100 * time.Millisecond)
		err = g.call("guest-exec-status", map[string]any{"pid": started.PID}, &status)
	}
	if err == nil && status.ExitCode+status.Signal != 0 {
		err = fmt.Errorf("status %d, signal %d", status.ExitCode, status.Signal)
	}
	return strings.TrimSpace(string(status.Output)), err
}

func (g *guest) sh(script string) string {
	g.Helper()
	output, err := g.try(script)
	if err != nil {
		g.Fatalf("%s: %v\n%s", script, err, output)
	}
	return output
}

func (g *guest) write(path, text string) {
	g.Helper()
	g.sh(fmt.Sprintf("mkdir -p \"$(dirname '%s')\"; cat >'%[1]s' <<'END OF FILE'\n%s\nEND OF FILE", path, text))
}

// await waits until a script prints all the parts.
func (g *guest) await(script string, parts ...string) {
	g.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Second) {
		output, _ := g.try(script)
		if missing(output, parts) == "" {
			return
		}
		if time.Now().After(deadline) {
			g.Fatalf("gave up waiting for %q from %s:\n%s", missing(output, parts), script, output)
		}
	}
}

// contains disregards how many spaces there are between words.
func (g *guest) contains(text string, parts ...string) {
	g.Helper()
	if part := missing(text, parts); part != "" {
		g.Fatalf("%q is not in:\n%s", part, text)
	}
}

func missing(text string, parts []string) string {
	text = strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return part
		}
	}
	return ""
}

func (g *guest) equal(what, got, want string) {
	g.Helper()
	if got != want {
		g.Fatalf("%s: got %q, want %q", what, got, want)
	}
}
