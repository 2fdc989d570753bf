package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/queuety-pool/queuety-pool/internal/command/doctor"
	"github.com/queuety-pool/queuety-pool/internal/linux/systemd"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/control"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

// This file has doctor take the flags, variables and directory of the pool that would really run. What is typed outranks those.

const (
	unitVariable = "QUEUETY_UNIT"
	unitTemplate = "queuety-pool@.service"
)

func addUnitFlag(cmd *cobra.Command) {
	cmd.Flags().String("unit", "", "take the settings of the systemd unit `NAME`, or off (default: the unit for this directory, if systemd has one)")
}

// adoptService must come before the settings are read.
func adoptService(cmd *cobra.Command) (service doctor.Service, err error) {
	flags := cmd.Flags()
	if socket, err := controlSocket(cmd); err == nil {
		if arguments, err := control.Arguments(socket); err == nil {
			typed := slices.DeleteFunc(givenSettings(flags), func(s doctor.GivenSetting) bool { return !flags.Changed(s.Flag) || s.Flag == "control" })
			return doctor.Service{Control: socket, Given: typed}, adoptArguments(flags, arguments)
		}
	}
	unit, err := findUnit(cmd)
	if isUsageError(err) {
		return service, err
	}
	if unit == nil || err != nil {
		return doctor.Service{Fault: err, Given: givenSettings(flags)}, nil
	}
	return adoptUnit(flags, unit)
}

func findUnit(cmd *cobra.Command) (*systemd.Unit, error) {
	name, _ := cmd.Flags().GetString("unit")
	name = strings.TrimSpace(cmp.Or(name, os.Getenv(unitVariable)))
	if strings.EqualFold(name, "off") || (name == "" && !systemd.IsRunning()) {
		return nil, nil
	}
	if !systemd.IsRunning() {
		return nil, settings.Errorf("--unit is %.80q, but systemd does not run this machine", name)
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 30*time.Second)
	defer cancel()
	manager, err := systemd.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer manager.Close()
	if name == "" {
		return unitOfDirectory(ctx, manager, cmd.Flags())
	}
	unit, err := manager.Unit(ctx, strings.TrimSuffix(name, ".service")+".service")
	if unit == nil {
		return nil, settings.Errorf("--unit is %.80q, and systemd has no such unit", name)
	}
	return unit, err
}

// unitOfDirectory returns the unit that is in use for the site, or else the one that would be.
func unitOfDirectory(ctx context.Context, manager systemd.Manager, flags *pflag.FlagSet) (*systemd.Unit, error) {
	path, _ := flags.GetString("path")
	dir, root := discovery.ServiceDir(strings.TrimSpace(cmp.Or(path, os.Getenv(settings.Path.Variable()))))
	if _, err := os.Stat(dir); err != nil {
		return nil, nil //nolint:nilerr // the check of the site names that
	}
	inUse, err := manager.InUse(ctx, "queuety-pool*.service")
	if err != nil {
		return nil, err
	}
	for _, unit := range inUse {
		if discovery.IsSameFolder(unit.Dir, dir) || discovery.IsSameFolder(discovery.RootFrom(unit.Dir), root) {
			return unit, nil
		}
	}
	return manager.Unit(ctx, systemd.InstanceFor(unitTemplate, dir))
}

func adoptUnit(flags *pflag.FlagSet, unit *systemd.Unit) (doctor.Service, error) {
	variables, fault := unit.Variables()
	startedBy, startedWith := unit.Running()
	isOutdated := fault == nil && (haveChanged(startedWith, variables) || hasOtherArguments(startedBy, unit.Command))
	anchorPaths(flags)
	given := slices.DeleteFunc(givenSettings(flags), func(s doctor.GivenSetting) bool {
		namesItsSite := s.Variable == settings.Path.Variable() && discovery.IsSameFolder(s.Value, discovery.RootFrom(unit.Dir))
		return namesItsSite || variables[s.Variable] == s.Value
	})
	if unit.User != "" {
		variables[settings.OSUser.Variable()] = unit.User
	}
	givesSize := slices.ContainsFunc(given, func(s doctor.GivenSetting) bool { return settings.IsSizeVariable(s.Variable) })
	for name, value := range variables {
		isOutranked := slices.ContainsFunc(given, func(s doctor.GivenSetting) bool { return s.Variable == name && s.Flag == "" })
		if !isOutranked && (!givesSize || !settings.IsSizeVariable(name)) {
			_ = os.Setenv(name, value) // wp-config.php may read any of them
		}
	}
	if err := os.Chdir(cmp.Or(unit.Dir, "/")); err != nil {
		return doctor.Service{}, fmt.Errorf("enter the directory of %s: %w", unit.Name, err)
	}
	return doctor.Service{Unit: unit, Fault: fault, IsOutdated: isOutdated, Given: given}, adoptArguments(flags, unit.Command[min(1, len(unit.Command)):])
}

func haveChanged(running, wanted map[string]string) bool {
	names := slices.AppendSeq(slices.Collect(maps.Keys(running)), maps.Keys(wanted))
	return len(running) > 0 && slices.ContainsFunc(names, func(name string) bool {
		return strings.HasPrefix(name, variablePrefix) && running[name] != wanted[name]
	})
}

// hasOtherArguments passes over a command that systemd or a wrapper changes on the way, and over what takeArguments has blanked.
func hasOtherArguments(running, wanted []string) bool {
	if len(running) == 0 || len(wanted) == 0 || running[0] != wanted[0] || strings.Contains(strings.Join(wanted, " "), "$") {
		return false
	}
	return !slices.EqualFunc(running, wanted, func(is, should string) bool {
		return len(is) == len(should) && strings.HasPrefix(should, strings.TrimRight(is, "x"))
	})
}

// anchorPaths keeps what was typed pointing at the same files from another directory.
func anchorPaths(flags *pflag.FlagSet) {
	for _, name := range []string{"path", "bootstrap", "dsn-file", "handlers", "child", "php"} {
		path, _ := flags.GetString(name)
		isOnPATH := (name == "child" || name == "php") && !strings.Contains(path, "/")
		if absolute, err := filepath.Abs(strings.TrimSpace(path)); flags.Changed(name) && !isOnPATH && err == nil {
			_ = flags.Set(name, absolute)
		}
	}
}

// adoptArguments sets the flags that the pool has, and that were not typed.
func adoptArguments(flags *pflag.FlagSet, arguments []string) (err error) {
	pools := newRoot()
	if err := pools.ParseFlags(arguments); err != nil {
		return settings.Errorf("the pool's own arguments are wrong: %w", err)
	}
	givesSize := slices.ContainsFunc(givenSettings(flags), func(s doctor.GivenSetting) bool { return settings.IsSizeFlag(s.Flag) })
	pools.Flags().Visit(func(flag *pflag.Flag) {
		isOutranked := flags.Changed(flag.Name) || (givesSize && settings.IsSizeFlag(flag.Name))
		if isOutranked || strings.HasPrefix(flag.Name, "log-") {
			return
		}
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			err = cmp.Or(err, flags.Set(flag.Name, value))
		}
	})
	return err
}

// givenSettings lists those that were typed, or are in the environment.
func givenSettings(flags *pflag.FlagSet) (given []doctor.GivenSetting) {
	for _, d := range settings.Definitions(operator.Sources) {
		setting := doctor.GivenSetting{Variable: d.Variable(), Value: os.Getenv(d.Variable())}
		if flags.Changed(d.Flag()) {
			setting.Flag, setting.Value = d.Flag(), flags.Lookup(d.Flag()).Value.String()
		}
		setting.Value = strings.TrimSpace(setting.Value)
		if setting.Value == "" || strings.HasPrefix(d.Flag(), "log-") {
			continue
		}
		if d.Name.IsSecret() {
			setting = doctor.GivenSetting{Variable: d.Variable(), Value: "YOUR-" + string(d.Name), IsSecret: true}
		}
		given = append(given, setting)
	}
	if pairs, _ := flags.GetStringArray(settings.FallbackFlag); len(pairs) > 0 {
		given = append(given, doctor.GivenSetting{Variable: settings.FallbackVariable, Flag: settings.FallbackFlag, Value: strings.Join(pairs, " ")})
	}
	return given
}
