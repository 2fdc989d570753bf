// Package memory answers how much more memory this process may use.
package memory

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/cgroups/v3"
	"github.com/containerd/cgroups/v3/cgroup1"
	v1 "github.com/containerd/cgroups/v3/cgroup1/stats"
	"github.com/containerd/cgroups/v3/cgroup2"
	"github.com/moby/sys/mountinfo"
	"github.com/prometheus/procfs"

	"github.com/queuety-pool/queuety-pool/internal/model"
)

// unlimited is below both ways of saying "no limit", MaxUint64 and about 2^63, and above any real one.
const unlimited = 1 << 60

// Reader reads the limits that apply to this process.
type Reader struct {
	root   string
	v1     bool
	mount  string
	levels []string // our cgroup and its visible ancestors, relative to mount
}

// NewReader finds this process's memory cgroup. root is "/", or a directory laid out like it.
func NewReader(root string) *Reader {
	r := &Reader{root: root}
	legacy, unified, err := cgroups.ParseCgroupFileUnified(filepath.Join(root, "proc/self/cgroup"))
	if err != nil {
		return r
	}
	file, err := os.Open(filepath.Join(root, "proc/self/mountinfo"))
	if err != nil {
		return r
	}
	defer func() { _ = file.Close() }()
	mounts, _ := mountinfo.GetMountsFromReader(file, mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	// On a hybrid host the controller is in one hierarchy only, and that is v1 if it is listed there.
	group, inV1 := legacy["memory"]
	if r.v1 = inV1; !inV1 {
		group = unified
	}
	for _, mount := range mounts {
		if inV1 != (mount.FSType == "cgroup") || inV1 && !slices.Contains(strings.Split(mount.VFSOptions, ","), "memory") {
			continue
		}
		// Without a cgroup namespace our path is the host's, and the mount's root is part of it.
		relative, err := filepath.Rel(mount.Root, group)
		if err != nil || !filepath.IsLocal(relative) {
			continue
		}
		r.mount, r.levels = filepath.Join(root, mount.Mountpoint), []string{path.Join("/", relative)}
		for level := r.levels[0]; level != "/"; r.levels = append(r.levels, level) {
			level = path.Dir(level)
		}
	}
	return r
}

// Read returns the least headroom of all visible cgroup levels and the host.
func (r *Reader) Read() model.Headroom {
	least := r.host()
	for _, level := range r.levels {
		if r.v1 {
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
	limit := min(r.number(level, "memory.max"), r.number(level, "memory.high"))
	// The library reads a missing file as zero.
	if limit == unlimited || r.number(level, "memory.current") == unlimited {
		return model.Headroom{}
	}
	manager, err := cgroup2.Load(level, cgroup2.WithMountpoint(r.mount))
	if err != nil {
		return model.Headroom{}
	}
	metrics, err := manager.StatFiltered(cgroup2.StatMemory)
	if err != nil {
		return model.Headroom{}
	}
	m := metrics.GetMemory()
	return headroom("cgroup v2 "+level, limit, m.GetUsage(), m.GetActiveFile()+m.GetInactiveFile(), m.GetFileMapped())
}

func (r *Reader) readV1(level string) model.Headroom {
	// The top visible level also answers for any limit above it.
	if level != "/" && r.number(level, "memory.limit_in_bytes") == unlimited {
		return model.Headroom{}
	}
	var metrics v1.Metrics
	controller := cgroup1.NewMemory("/", cgroup1.IgnoreModules("memsw", "kmem", "kmem.tcp"))
	// The controller puts "memory" before the path, and the mount may have another name.
	if err := controller.Stat(".."+path.Join(r.mount, level), &metrics); err != nil {
		return model.Headroom{}
	}
	m := metrics.GetMemory()
	limit := m.GetUsage().GetLimit()
	if inherited := m.GetHierarchicalMemoryLimit(); level == "/" && inherited > 0 {
		limit = min(limit, inherited)
	}
	if limit >= unlimited {
		return model.Headroom{}
	}
	return headroom("cgroup v1 "+level, limit, m.GetUsage().GetUsage(), m.GetTotalActiveFile()+m.GetTotalInactiveFile(), m.GetTotalMappedFile())
}

// headroom counts file cache as free, since the kernel drops it before it kills, but not the part
// that running programs have mapped. tmpfs and shared memory are on neither file list.
func headroom(source string, limit, usage, cache, mapped uint64) model.Headroom {
	used := max(int64(usage)-max(int64(cache)-int64(mapped), 0), 0)
	return model.Headroom{Bytes: max(int64(limit)-used, 0), Limit: int64(limit), Source: source}
}

func (r *Reader) number(level, name string) uint64 {
	text, _ := os.ReadFile(filepath.Join(r.mount, level, name))
	n, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return unlimited
	}
	return min(n, unlimited)
}
