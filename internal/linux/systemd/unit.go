package systemd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	"github.com/coreos/go-systemd/v22/unit"
	"github.com/prometheus/procfs"
)

// Unit is a service as systemd has it, with all its drop-ins.
type Unit struct {
	Name string
	// IsActive says that it has been started, and IsReady that it has also said that it is ready.
	IsEnabled, IsActive, IsReady bool
	Dir, User                    string
	// Command is the program and its arguments.
	Command []string
	// Each limit is zero if there is none. TaskLimit is the unit's own, and ProcessLimit is for all that its user runs.
	MemoryLimit, TaskLimit, ProcessLimit, FileLimit int64
	// StopTimeout is zero if there is none.
	StopTimeout time.Duration
	// HasChangedOnDisk says that systemd has yet to read its files again.
	HasChangedOnDisk bool

	pid         int
	environment []string
	files       []environmentFile
}

type environmentFile struct {
	path       string
	isOptional bool
}

// IsRunning reports whether systemd manages this machine, by the test of sd_booted(3).
func IsRunning() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

// InstanceFor names the instance of a template, such as "name@.service", whose %f is that directory.
func InstanceFor(template, dir string) string {
	return strings.Replace(template, "@", "@"+unit.UnitNamePathEscape(dir), 1)
}

// Manager is a connection to systemd, which changes nothing.
type Manager struct{ conn *dbus.Conn }

// Connect needs no privilege.
func Connect(ctx context.Context) (Manager, error) {
	conn, err := dbus.NewWithContext(ctx)
	return Manager{conn}, err
}

// Close ends the connection.
func (m Manager) Close() { m.conn.Close() }

// InUse lists the units that match the pattern, and are enabled or active.
func (m Manager) InUse(ctx context.Context, pattern string) (units []*Unit, err error) {
	listed, err := m.conn.ListUnitsByPatternsContext(ctx, nil, []string{pattern})
	if err != nil {
		return nil, err
	}
	for _, status := range listed {
		u, err := m.Unit(ctx, status.Name)
		if err != nil {
			return nil, err
		}
		if u != nil && (u.IsEnabled || u.IsActive) {
			units = append(units, u)
		}
	}
	return units, nil
}

// Unit returns nil if there is no such unit, nor a template for it.
func (m Manager) Unit(ctx context.Context, name string) (*Unit, error) {
	all, err := m.conn.GetAllPropertiesContext(ctx, name)
	if err != nil || all["LoadState"] != "loaded" {
		return nil, err
	}
	u := &Unit{
		Name: name, IsEnabled: all["UnitFileState"] == "enabled", IsActive: all["ActiveState"] != "inactive" && all["ActiveState"] != "failed",
		IsReady: all["ActiveState"] == "active" || all["ActiveState"] == "reloading",
		Dir:     strings.TrimLeft(as[string](all["WorkingDirectory"]), "!-"), User: as[string](all["User"]), environment: as[[]string](all["Environment"]),
	}
	u.MemoryLimit, u.TaskLimit = limit(min(as[uint64](all["MemoryMax"]), as[uint64](all["MemoryHigh"]))), limit(as[uint64](all["TasksMax"]))
	u.ProcessLimit, u.FileLimit = limit(as[uint64](all["LimitNPROCSoft"])), limit(as[uint64](all["LimitNOFILE"]))
	u.StopTimeout = time.Duration(limit(as[uint64](all["TimeoutStopUSec"]))) * time.Microsecond
	u.HasChangedOnDisk, u.pid = as[bool](all["NeedDaemonReload"]), int(as[uint32](all["MainPID"]))
	for _, start := range as[[][]any](all["ExecStart"]) {
		u.Command = as[[]string](start[1])
	}
	for _, file := range as[[][]any](all["EnvironmentFiles"]) {
		u.files = append(u.files, environmentFile{as[string](file[0]), as[bool](file[1])})
	}
	return u, nil
}

func limit(property uint64) int64 {
	if isInfinite := property >= math.MaxInt64; isInfinite {
		return 0
	}
	return int64(property)
}

func as[T any](property any) T {
	value, _ := property.(T)
	return value
}

// Variables is those that the unit gives its program. Its files outrank its own lines, and may need root:
// with an error come those that could be read.
func (u *Unit) Variables() (map[string]string, error) {
	variables := byName(u.environment)
	for _, file := range u.files {
		text, err := os.ReadFile(file.path)
		if file.isOptional && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return variables, fmt.Errorf("read the variables of %s: %w", u.Name, err)
		}
		maps.Copy(variables, parseEnvironment(string(text)))
	}
	return variables, nil
}

// Running is the command and the variables with which its program was started. The second needs root.
func (u *Unit) Running() (command []string, variables map[string]string) {
	process, err := procfs.NewProc(u.pid)
	if err != nil {
		return nil, nil
	}
	command, _ = process.CmdLine()
	pairs, _ := process.Environ()
	return command, byName(pairs)
}

func byName(pairs []string) map[string]string {
	variables := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = value
	}
	return variables
}
