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
	"github.com/queuety-pool/queuety-pool/internal/model"
)

// Reader reads the limits that apply to this process.
type Reader struct {
	root  string
	group cgroup.Hierarchy
}

// NewReader finds this process's memory cgroup. root is "/", or a directory laid out like it.
func NewReader(root string) *Reader { return &Reader{root: root, group: cgroup.Find(root, "memory")} }

// Read returns the least headroom of all visible cgroup levels and the host.
func (r *Reader) Read() model.Headroom {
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
func Least(a, b model.Headroom) model.Headroom {
	if a.Source == "" || b.Source != "" && b.Bytes < a.Bytes {
		return b
	}
	return a
}

func (r *Reader) host() model.Headroom {
	fs, err := procfs.NewFS(filepath.Join(r.root, "proc"))
	if err != nil {
		return model.Headroom{}
	}
	info, err := fs.Meminfo()
	if err != nil || info.MemAvailableBytes == nil || info.MemTotalBytes == nil {
		return model.Headroom{}
	}
	return model.Headroom{Bytes: int64(*info.MemAvailableBytes), Limit: int64(*info.MemTotalBytes), Source: "host"}
}

func (r *Reader) readV2(level string) model.Headroom {
	limit := min(r.group.Number(level, "memory.max"), r.group.Number(level, "memory.high"))
	// The library reads a missing file as zero.
	if limit == cgroup.Unlimited || r.group.Number(level, "memory.current") == cgroup.Unlimited {
		return model.Headroom{}
	}
	manager, err := cgroup2.Load(level, cgroup2.WithMountpoint(r.group.Mount))
	if err != nil {
		return model.Headroom{}
	}
	metrics, err := manager.StatFiltered(cgroup2.StatMemory)
	if err != nil {
		return model.Headroom{}
	}
	m := metrics.GetMemory()
	// Reclaimable slab is the kernel's cache of names and inodes, which a walk over many files fills.
	usage := m.GetUsage() - min(m.GetSlabReclaimable(), m.GetUsage())
	return headroom(r.group.Name(level), limit, usage, m.GetActiveFile()+m.GetInactiveFile(), m.GetFileMapped())
}

func (r *Reader) readV1(level string) model.Headroom {
	// The top visible level also answers for any limit above it.
	if level != "/" && r.group.Number(level, "memory.limit_in_bytes") == cgroup.Unlimited {
		return model.Headroom{}
	}
	var metrics v1.Metrics
	controller := cgroup1.NewMemory("/", cgroup1.IgnoreModules("memsw", "kmem", "kmem.tcp"))
	// The controller puts "memory" before the path, and the mount may have another name.
	if err := controller.Stat(".."+path.Join(r.group.Mount, level), &metrics); err != nil {
		return model.Headroom{}
	}
	m := metrics.GetMemory()
	limit := m.GetUsage().GetLimit()
	if inherited := m.GetHierarchicalMemoryLimit(); level == "/" && inherited > 0 {
		limit = min(limit, inherited)
	}
	if limit >= cgroup.Unlimited {
		return model.Headroom{}
	}
	return headroom(r.group.Name(level), limit, m.GetUsage().GetUsage(), m.GetTotalActiveFile()+m.GetTotalInactiveFile(), m.GetTotalMappedFile())
}

// headroom counts file cache as free, since the kernel drops it before it kills, but not the part
// that running programs have mapped. tmpfs and shared memory are on neither file list.
func headroom(source string, limit, usage, cache, mapped uint64) model.Headroom {
	used := max(int64(usage)-max(int64(cache)-int64(mapped), 0), 0)
	return model.Headroom{Bytes: max(int64(limit)-used, 0), Limit: int64(limit), Source: source}
}
