package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// Root is the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "../../..")
}

// Binaries is a directory that holds the pool, its child and the scripted child.
type Binaries string

// Build compiles the binaries into dir.
func Build(dir string, race bool) (Binaries, error) { return build(Root(), dir, race) }

func build(source, dir string, race bool) (Binaries, error) {
	for folder, packages := range map[string]string{"cmd": "./...", "test": "./scripted"} {
		compile := exec.Command("go", "build", fmt.Sprint("-race=", race), "-o", dir+"/", packages)
		compile.Dir = filepath.Join(source, folder)
		if !race {
			compile.Env = append(os.Environ(), "CGO_ENABLED=0")
		}
		if output, err := compile.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build: %w\n%s", err, output)
		}
	}
	return Binaries(dir), nil
}

// Pool is the path of queuety-pool.
func (b Binaries) Pool() string { return filepath.Join(string(b), "queuety-pool") }

// Scripted is the path of the scripted child, which also serves as an executable handler.
func (b Binaries) Scripted() string { return filepath.Join(string(b), "scripted") }

// Command makes a command. Words of the form NAME=value are its variables, and it has none of the
// caller's QUEUETY_ and WP_ variables, so it cannot reach any other database than the one it is given.
func Command(program string, words ...string) *exec.Cmd {
	cmd := exec.Command(program)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "QUEUETY_") || strings.HasPrefix(variable, "WP_")
	})
	for _, word := range words {
		if name, _, found := strings.Cut(word, "="); found && name == strings.ToUpper(name) && word[0] >= 'A' && word[0] <= 'Z' {
			cmd.Env = append(cmd.Env, word)
		} else {
			cmd.Args = append(cmd.Args, word)
		}
	}
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd
}

// Process is a running command.
type Process struct {
	*exec.Cmd
	Exited chan struct{}
}

// Start starts a command, and reaps it when it exits.
func Start(cmd *exec.Cmd) (*Process, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{Cmd: cmd, Exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.Exited)
	}()
	return p, nil
}

// Signal signals the process, unless it has been reaped.
func (p *Process) Signal(signal syscall.Signal) { _ = p.Process.Signal(signal) }

// Gone reports whether the process has been reaped.
func (p *Process) Gone() bool {
	select {
	case <-p.Exited:
		return true
	default:
		return false
	}
}

// Stop drains the process and waits for it.
func (p *Process) Stop() {
	p.Signal(syscall.SIGTERM)
	<-p.Exited
}

// Children lists the processes whose parent is pid, zombies included.
func Children(pid int) (children []procfs.ProcStat) {
	all, _ := procfs.AllProcs()
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && stat.PPID == pid {
			children = append(children, stat)
		}
	}
	return children
}

// Templates lists a pool's PHP templates. A fork has the same command line, and leads a session of its own.
func Templates(pool int) (pids []int) {
	for _, child := range Children(pool) {
		process, _ := procfs.NewProc(child.PID)
		arguments, _ := process.CmdLine()
		if slices.Contains(arguments, "opcache.enable_cli=1") && child.Session != child.PID {
			pids = append(pids, child.PID)
		}
	}
	return pids
}

// Stat describes a process; the zero value is one that does not exist.
func Stat(pid int) (stat procfs.ProcStat) {
	if process, err := procfs.NewProc(pid); err == nil {
		stat, _ = process.Stat()
	}
	return stat
}

// Alive reports whether the process exists and is no zombie.
func Alive(pid int) bool {
	state := Stat(pid).State
	return state != "" && state != "Z"
}

// Marked lists the live processes that have inherited all the variables, given as NAME=value.
// With a value of our own, those are the processes that we started and their descendants.
func Marked(variables ...string) (pids []int) {
	all, _ := procfs.AllProcs()
	for _, process := range all {
		environment, _ := process.Environ()
		if !slices.ContainsFunc(variables, func(variable string) bool { return !slices.Contains(environment, variable) }) {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

// KillMarked kills the processes that have inherited our variable, and waits until none is left.
func KillMarked(variable string) {
	Eventually(time.Minute, func() bool {
		left := Marked(variable)
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return len(left) == 0
	})
}
