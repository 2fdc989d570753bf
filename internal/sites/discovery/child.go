package discovery

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/nearmiss"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sources"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// FindHandlers returns the directory of executables. Where the working directory is behind a link,
// a relative one is spelled through that link, so that it moves to each new release.
func FindHandlers(s *settings.Settings, site *sites.Site) string {
	workDir, _ := os.Getwd()
	if site != nil && site.Dir != "" {
		workDir = site.Dir
	}
	behindLink := len(spellings(workDir)) > 1
	if s.Handlers == "" || !behindLink {
		return s.Handlers
	}
	return absolute(workDir, s.Handlers)
}

// FindResidents returns the names of --resident as their files have them.
func FindResidents(s *settings.Settings) (names []string, err error) {
	if len(s.Residents) == 0 {
		return nil, nil
	}
	entries, err := os.ReadDir(s.Handlers)
	if err != nil {
		return nil, settings.Errorf("%s names executables, and so needs their directory in --handlers", s.Cite(settings.Resident))
	}
	var files []string
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			files = append(files, entry.Name())
		}
	}
	for _, typed := range s.Residents {
		at := slices.Index(files, typed)
		if at < 0 {
			at = slices.IndexFunc(files, func(file string) bool { return strings.EqualFold(file, typed) })
		}
		if at >= 0 {
			names = append(names, files[at])
		} else if meant := nearmiss.Of(typed, files); meant != "" {
			return nil, settings.Errorf("%s: %s has no file %.80q; did you mean %s?", s.Cite(settings.Resident), s.Handlers, typed, meant)
		} else {
			return nil, settings.Errorf("%s: %s has no file %.80q", s.Cite(settings.Resident), s.Handlers, typed)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

const childName = "queuety-child"

// FindChild returns the children's program, and checks that the pool has some handler to run.
func FindChild(s *settings.Settings, site *sites.Site) (string, error) {
	if s.Handlers != "" {
		if info, err := os.Stat(s.Handlers); err != nil || !info.IsDir() {
			return "", settings.Errorf("%s: %s is not a directory", s.Cite(settings.Handlers), s.Handlers)
		}
	} else if site == nil && s.Child == "" && !slices.ContainsFunc(s.Sources.Sources, sources.IsEverywhere) {
		return "", settings.Errorf("no site and no handlers: run this in a WordPress directory, or give --path, --bootstrap, --handlers or --child")
	}
	self, _ := os.Executable()
	places := []string{filepath.Join(filepath.Dir(self), childName), childName}
	if s.Child != "" {
		places = []string{s.Child}
	}
	for _, place := range places {
		if path, err := exec.LookPath(place); err == nil {
			return filepath.Abs(path)
		}
	}
	if s.Child != "" {
		return "", settings.Errorf("%s: %s is not a program that can be run", s.Cite(settings.Child), s.Child)
	}
	return "", settings.Errorf("%s is neither beside queuety-pool nor on PATH; install it there, or give --child", childName)
}

// ProtocolOf runs the worker program outside a pool, where one that calls worker.Main says so and exits.
func ProtocolOf(path string) (wire.Protocol, error) {
	output, err := proc.NewOutput("child", slog.New(slog.DiscardHandler))
	if err != nil {
		return wire.NoProtocol, err
	}
	defer output.Close()
	process, err := proc.Start(proc.Command{Args: []string{path}, Env: os.Environ(), Files: []*os.File{nil, output.Writer, output.Writer}})
	if err != nil {
		return wire.NoProtocol, err
	}
	select {
	case <-process.Exited():
	case <-time.After(10 * time.Second):
	}
	process.KillGroup()
	said := output.Flush()
	if !strings.Contains(said, "worker of queuety-pool") {
		return wire.NoProtocol, fmt.Errorf("%s does not answer as a worker; build it with worker.Main", path)
	}
	return wire.ProtocolIn(said), nil
}
