package memory

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"
)

const mb = 1 << 20

type files map[string]string

func layout(cgroup, mountinfo string, levels ...files) files {
	all := files{"proc/self/cgroup": cgroup, "proc/self/mountinfo": mountinfo, "proc/meminfo": "MemTotal: 8388608 kB\nMemAvailable: 4194304 kB\n"}
	for _, level := range levels {
		maps.Copy(all, level)
	}
	return all
}

func mountV2(root, at string) string {
	return fmt.Sprintf("30 25 0:26 %s %s rw - cgroup2 cgroup2 rw\n", root, at)
}

func mountV1(root, at, controllers string) string {
	return fmt.Sprintf("31 25 0:27 %s %s rw - cgroup cgroup rw,%s\n", root, at, controllers)
}

func levelV2(dir string, limitMB, usedMB int, stat string) files {
	limit := "max"
	if limitMB > 0 {
		limit = fmt.Sprint(limitMB * mb)
	}
	return files{
		dir + "/cgroup.controllers": "memory\n", dir + "/memory.max": limit + "\n", dir + "/memory.high": "max\n",
		dir + "/memory.current": fmt.Sprintln(usedMB * mb), dir + "/memory.stat": stat,
	}
}

// levelV1 has no memsw or kmem files, as on a kernel without that accounting.
func levelV1(dir string, limitMB, usedMB int, stat string) files {
	limit := "9223372036854771712"
	if limitMB > 0 {
		limit = fmt.Sprint(limitMB * mb)
	}
	return files{
		dir + "/memory.limit_in_bytes": limit + "\n", dir + "/memory.usage_in_bytes": fmt.Sprintln(usedMB * mb),
		dir + "/memory.max_usage_in_bytes": "0\n", dir + "/memory.failcnt": "0\n", dir + "/memory.stat": stat,
		dir + "/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 0\n",
	}
}

func stat(name string, megabytes int) string { return fmt.Sprintln(name, megabytes*mb) }

func TestHeadroomInEveryLayout(t *testing.T) {
	const top, legacy = "/sys/fs/cgroup", "/sys/fs/cgroup/memory"
	v2, v1 := mountV2("/", top), mountV1("/", legacy, "memory")
	const host = "4096 of 8192, host"
	for name, test := range map[string]struct {
		files files
		want  string
	}{
		"v2 in a namespace": {layout("0::/\n", v2, levelV2(top, 1024, 300, "")), "724 of 1024, cgroup v2 /"},
		"v2 with no limit":  {layout("0::/\n", v2, levelV2(top, 0, 300, "")), host},
		"v2 over its limit": {layout("0::/\n", v2, levelV2(top, 100, 101, "")), "0 of 100, cgroup v2 /"},
		"v2 memory.high": {
			layout("0::/\n", v2, levelV2(top, 1024, 300, ""), files{top + "/memory.high": fmt.Sprintln(512 * mb)}), "212 of 512, cgroup v2 /",
		},
		"v2 without a namespace": {layout("0::/pod/app\n", mountV2("/pod/app", top), levelV2(top, 512, 100, "")), "412 of 512, cgroup v2 /"},
		"v2 limit on an ancestor": {
			layout("0::/pod/app\n", v2, levelV2(top+"/pod", 1024, 900, ""), levelV2(top+"/pod/app", 0, 100, "")), "124 of 1024, cgroup v2 /pod",
		},
		"v2 ancestor with more limit and less room": {
			layout("0::/pod/app\n", v2, levelV2(top+"/pod", 1024, 900, ""), levelV2(top+"/pod/app", 512, 100, "")), "124 of 1024, cgroup v2 /pod",
		},
		"v2 file cache is free": {
			layout("0::/\n", v2, levelV2(top, 1024, 980, stat("file", 800)+stat("active_file", 500)+stat("inactive_file", 300))), "844 of 1024, cgroup v2 /",
		},
		"v2 mapped files are not": {
			layout("0::/\n", v2, levelV2(top, 1024, 980, stat("active_file", 800)+stat("file_mapped", 100))), "744 of 1024, cgroup v2 /",
		},
		"v2 reclaimable slab is free": {
			layout("0::/\n", v2, levelV2(top, 1296, 1290, stat("slab_reclaimable", 1000)+stat("slab_unreclaimable", 20))), "1006 of 1296, cgroup v2 /",
		},
		"v2 slab that was counted before it was freed": {
			layout("0::/\n", v2, levelV2(top, 1296, 900, stat("slab_reclaimable", 1000))), "1296 of 1296, cgroup v2 /",
		},
		"v2 tmpfs is not": {
			layout("0::/\n", v2, levelV2(top, 1024, 980, stat("file", 800)+stat("shmem", 800))), "44 of 1024, cgroup v2 /",
		},
		"v2 path that does not exist": {layout("0::/gone\n", v2), host},
		"v2 limit and no usage":       {layout("0::/\n", v2, files{top + "/memory.max": "1048576\n"}), host},
		"v2 mount of another cgroup":  {layout("0::/ours\n", mountV2("/theirs", top), levelV2(top, 64, 60, "")), host},
		"a host with less room":       {layout("0::/\n", v2, levelV2(top, 16384, 100, "")), host},

		"v1 on the host":         {layout("4:memory:/app\n", v1, levelV1(legacy, 0, 0, ""), levelV1(legacy+"/app", 512, 100, "")), "412 of 512, cgroup v1 /app"},
		"v1 without a namespace": {layout("4:memory:/docker/a\n", mountV1("/docker/a", legacy, "memory"), levelV1(legacy, 512, 100, "")), "412 of 512, cgroup v1 /"},
		"v1 with no limit":       {layout("4:memory:/\n", v1, levelV1(legacy, 0, 100, "")), host},
		"v1 limit above what is visible": {
			layout("4:memory:/\n", v1, levelV1(legacy, 0, 100, stat("hierarchical_memory_limit", 256))), "156 of 256, cgroup v1 /",
		},
		"v1 limit on an ancestor": {
			layout("4:memory:/pod/app\n", v1, levelV1(legacy+"/pod", 1024, 900, ""), levelV1(legacy+"/pod/app", 0, 100, "")), "124 of 1024, cgroup v1 /pod",
		},
		"v1 file cache is free": {
			layout("4:memory:/\n", v1, levelV1(legacy, 1024, 980, stat("total_active_file", 500)+stat("total_inactive_file", 300))), "844 of 1024, cgroup v1 /",
		},
		"v1 tmpfs is not": {layout("4:memory:/\n", v1, levelV1(legacy, 1024, 980, stat("total_cache", 800))), "44 of 1024, cgroup v1 /"},
		"v1 mounted with others": {
			layout("4:cpu,memory:/\n", mountV1("/", top+"/cpu,memory", "cpu,memory"), levelV1(top+"/cpu,memory", 512, 100, "")), "412 of 512, cgroup v1 /",
		},
		"hybrid": {
			layout("5:cpu:/\n4:memory:/\n0::/\n", mountV1("/", top+"/cpu", "cpu")+v1+mountV2("/", top+"/unified"),
				levelV1(legacy, 512, 100, ""), levelV2(top+"/unified", 64, 0, "")), "412 of 512, cgroup v1 /",
		},

		"no cgroup":      {layout("", ""), host},
		"nothing at all": {files{}, "0 of 0, "},
	} {
		root := t.TempDir()
		for path, text := range test.files {
			path = filepath.Join(root, path)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		if got := describe(NewReader(root).Read()); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func describe(h Headroom) string {
	return fmt.Sprintf("%d of %d, %s", h.Bytes/mb, h.Limit/mb, h.Source)
}
