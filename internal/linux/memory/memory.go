// Package memory answers how much more memory this process may use.
package memory

import (
	"path"
	"path/filepath"

	"github.com/containerd/cgroups/v3/cgroup1"
	v1 "github.com/containerd/cgroups/v3/cgroup1/stats"
	"github.com/containerd/cgroups/v3/cgroup2"
	"github.com/prometheus/procfs"

	"github.com/queuety-pool/queuety-pool/internal/linux/cgroup"
)

// Headroom is how much more memory the pool may use. Unknown is never zero: Source is then empty.
type Headroom struct {
	Bytes, Limit int64
	Source       string // the limit that leaves the least, such as a cgroup
}

// Known reports whether any limit could be read.
func (h Headroom) Known() bool { return h.Source != "" }

// Reader reads the limits that apply to this process.
type Reader struct {
	root  string
	group cgroup.Hierarchy
}

// NewReader finds this process's memory cgroup. root is "/", or a directory laid out like it.
func NewReader(root string) *Reader { return &Reader{root: root, group: cgroup.Find(root, "memory")} }

// Read returns the least headroom of all visible cgroup levels and the host.
func (r *Reader) Read() Headroom {
	least := r.host()
	for _, level := range r.group.Levels {
		if r.group.V1 {
			least = Least(least, r.readV1(level))
		} else {
			least = Least(least, r.readV2(level))
		}
	}
	return least
}

// Least returns the tighter of two readings, either of which may be unknown.
func Least(a, b Headroom) Headroom {
	bIsTighter := b.Known() && b.Bytes < a.Bytes
	if !a.Known() || bIsTighter {
		return b
	}
	return a
}

func (r *Reader) host() Headroom {
	fs, err := procfs.NewFS(filepath.Join(r.root, "proc"))
	if err != nil {
		return Headroom{}
	}
	info, err := fs.Meminfo()
	if err != nil || info.MemAvailableBytes == nil || info.MemTotalBytes == nil {
		return Headroom{}
	}
	return Headroom{Bytes: int64(*info.MemAvailableBytes), Limit: int64(*info.MemTotalBytes), Source: "host"}
}

func (r *Reader) readV2(level string) Headroom {
	limit := min(r.group.Number(level, "memory.max"), r.group.Number(level, "memory.high"))
	// The library reads a missing file as zero.
	if limit == cgroup.Unlimited || r.group.Number(level, "memory.current") == cgroup.Unlimited {
		return Headroom{}
	}
	manager, err := cgroup2.Load(level, cgroup2.WithMountpoint(r.group.Mount))
	if err != nil {
		return Headroom{}
	}
	metrics, err := manager.StatFiltered(cgroup2.StatMemory)
	if err != nil {
		return Headroom{}
	}
	m := metrics.GetMemory()
	// Reclaimable slab is the kernel's cache of names and inodes, which a walk over many files fills.
	usage := m.GetUsage() - min(m.GetSlabReclaimable(), m.GetUsage())
	return headroom(r.group.Name(level), limit, usage, m.GetActiveFile()+m.GetInactiveFile(), m.GetFileMapped())
}

func (r *Reader) readV1(level string) Headroom {
	// A level with no limit is skipped, except the top one: its statistics also give the limit of any ancestor that we cannot see.
	if level != "/" && r.group.Number(level, "memory.limit_in_bytes") == cgroup.Unlimited {
		return Headroom{}
	}
	var metrics v1.Metrics
	controller := cgroup1.NewMemory("/", cgroup1.IgnoreModules("memsw", "kmem", "kmem.tcp"))
	// The controller puts "memory" before the path, and the mount may have another name.
	if err := controller.Stat(".."+path.Join(r.group.Mount, level), &metrics); err != nil {
		return Headroom{}
	}
	m := metrics.GetMemory()
	limit := m.GetUsage().GetLimit()
	if inherited := m.GetHierarchicalMemoryLimit(); level == "/" && inherited > 0 {
		limit = min(limit, inherited)
	}
	if limit >= cgroup.Unlimited {
		return Headroom{}
	}
	return headroom(r.group.Name(level), limit, m.GetUsage().GetUsage(), m.GetTotalActiveFile()+m.GetTotalInactiveFile(), m.GetTotalMappedFile())
}

// headroom counts file cache as free, since the kernel drops it before it kills, but not the part
// that running programs have mapped. tmpfs and shared memory are on neither file list.
func headroom(source string, limit, usage, cache, mapped uint64) Headroom {
	used := max(int64(usage)-max(int64(cache)-int64(mapped), 0), 0)
	return Headroom{Bytes: max(int64(limit)-used, 0), Limit: int64(limit), Source: source}
}
