// Package handlers says which kind of handler a name is.
package handlers

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// Kind is how a handler is run.
type Kind int

// The kinds.
const (
	Unknown    Kind = iota // nothing has the name, so its jobs fail
	Go                     // a function in the child
	Executable             // a program, started for each job
	Resident               // a program that stays running
	PHP                    // a class or a name that the site has registered
)

// PartOf is the part of a child's memory that this kind's jobs run in, and that outlasts them.
func (k Kind) PartOf(memory wire.Memory) int64 {
	switch k {
	case Go:
		return memory.Go
	case PHP:
		return memory.PHP
	default:
		return 0
	}
}

// Handler is a name and what it stands for.
type Handler struct {
	Name string
	Kind Kind
	Path string // of an executable
}

// Class is what a handler's own code says of its jobs. Only PHP handlers have one.
type Class struct {
	Overrides jobs.Overrides
	// Missing says that the site has no such handler.
	Missing bool
	// Fatal is set if loading the class kills PHP, and says how.
	Fatal *jobs.Failure
}

// Catalog is the handlers that a pool has. Any goroutine may use it.
type Catalog struct {
	// Dir holds the executables, if it is not empty.
	Dir string
	// Residents names those that stay running. The parent need not know, since it admits their jobs like any executable's.
	Residents []string
	HasSite   bool
	goNames   atomic.Pointer[map[string]bool]
}

// SetGo names the Go handlers. The parent learns them from each child that starts.
func (c *Catalog) SetGo(names []string) {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	c.goNames.Store(&set)
}

// Resolve is the one place that decides a handler's kind. It may look at the disk.
func (c *Catalog) Resolve(name string) Handler {
	if goNames := c.goNames.Load(); goNames != nil && (*goNames)[name] {
		return Handler{Name: name, Kind: Go}
	}
	if slices.Contains(c.Residents, name) { // also while a deploy has taken its file away
		return Handler{Name: name, Kind: Resident}
	}
	if path := c.findExecutable(name); path != "" {
		return Handler{Name: name, Kind: Executable, Path: path}
	}
	if c.HasSite {
		return Handler{Name: name, Kind: PHP}
	}
	return Handler{Name: name, Kind: Unknown}
}

// findExecutable returns the file directly in Dir that has the name, or "".
func (c *Catalog) findExecutable(name string) string {
	isPlainFileName := name != "" && name[0] != '.' && !strings.ContainsAny(name, `/\`)
	if c.Dir == "" || !isPlainFileName {
		return ""
	}
	path := filepath.Join(c.Dir, name)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	return path
}
