package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/command/version"
	"github.com/queuety-pool/queuety-pool/internal/hosting"
	"github.com/queuety-pool/queuety-pool/internal/hosting/installs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/settings"
)

// This file has the command host. host_reports.go has those below it, and host_helper.go what it starts.

const (
	findVariable, configVariable, stateVariable = "QUEUETY_FIND", "QUEUETY_CONFIG", "QUEUETY_STATE"

	hostWorkers = 8
	// leastHostMemory has room for the host, and for one pool with a worker.
	leastHostMemory = 256 << 20
)

func hostCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "host", Short: "Run the jobs of every WordPress site on this server, each as its owner",
		Long: "Serves many separate WordPress installs under one budget of workers and memory. A site has a pool only while it has jobs.\n" +
			"The sites and their settings come from --find, from --config, or else from " + installs.DefaultFile + ".",
		Example: "  sudo queuety-pool host --find='/var/www/*/htdocs' --max-workers=8",
		Args:    refuseUnquotedPattern, RunE: runHost,
	}
	shared := cmd.PersistentFlags()
	shared.Var(&listFlag{separator: betweenNames}, "find", "serve each WordPress root that matches this `GLOB`, in quotes; may be repeated")
	shared.String("config", "", "a `FILE` of sites and their settings (default without --find: "+installs.DefaultFile+")")
	shared.String("state", "", "the host's own `DIR` (default for root: /var/lib/queuety-pool)")
	takeOneValue(shared, "config", "state")
	addSettings(cmd.Flags(), settings.PoolFlag, settings.MaxWorkers, settings.MemoryLimit, settings.Listen, settings.Notify, settings.SMTP, settings.Heartbeat)
	for flag, help := range map[string]string{
		"max-workers":  fmt.Sprintf("at most `N` jobs at once, on all sites together (default %d)", hostWorkers),
		"memory-limit": "a cap on the `SIZE` of all sites' processes together",
		"listen":       "an `ADDR` for /healthz, /readyz and /metrics",
	} {
		cmd.Flags().Lookup(flag).Usage = help
	}
	cmd.AddCommand(hostStatusCommand(), hostDoctorCommand(), hostConsoleCommand(), hostNotifyTestCommand(), helperCommand())
	return cmd
}

func refuseUnquotedPattern(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && strings.Contains(args[0], "/") {
		return settings.Errorf("%.80s is no command; give a site as --find='PATTERN', in quotes so that the shell leaves it", args[0])
	}
	return refuseUnknownCommand(cmd, args)
}

// hostInvocation is that of host, or of a command below it.
type hostInvocation struct {
	*invocation
	state string
	given installs.Given
}

func beginHost(cmd *cobra.Command, quiet bool) (*hostInvocation, error) {
	for _, d := range settings.Definitions(operator.Sources) {
		isOfHost := slices.Contains([]string{"php", "log-format", "log-level"}, d.Flag())
		if d.Scope == settings.CommonFlag && !isOfHost && cmd.Flags().Changed(d.Flag()) {
			return nil, settings.Errorf("--%s is for one site; a host takes --find, or that key in the file of --config", d.Flag())
		}
	}
	in, err := begin(cmd, quiet)
	if err != nil {
		return nil, err
	}
	warnOfOverrides(cmd, in.log)
	value := func(flag, variable string) string {
		return strings.TrimSpace(cmp.Or(in.inputs.Flags[flag], os.Getenv(variable)))
	}
	absolute := func(path string) string {
		if whole, err := filepath.Abs(path); path != "" && err == nil {
			return whole
		}
		return path
	}
	h := &hostInvocation{invocation: in, state: absolute(cmp.Or(value("state", stateVariable), hosting.DefaultState()))}
	h.given = installs.Given{File: absolute(value("config", configVariable)), Flags: map[string]string{}}
	for pattern := range strings.SplitSeq(value("find", findVariable), betweenNames) {
		if pattern = strings.TrimSpace(pattern); pattern != "" {
			h.given.Find = append(h.given.Find, absolute(pattern))
		}
	}
	for _, name := range []settings.Name{settings.Notify, settings.SMTP, settings.PHP} {
		if in.settings.Given(name) {
			h.given.Flags[name.Flag()] = in.settings.Values[name].Text
		}
	}
	return h, nil
}

// orDefault is what has been given, or else the usual file, if that is there.
func orDefault(given installs.Given) installs.Given {
	if _, err := os.Lstat(installs.DefaultFile); given.IsEmpty() && err == nil {
		given.File = installs.DefaultFile
	}
	return given
}

func runHost(cmd *cobra.Command, _ []string) error {
	in, err := beginHost(cmd, false)
	if err != nil {
		return err
	}
	defer in.flushLog()
	given, workers := in.settings, hostWorkers
	if given.Given(settings.MaxWorkers) {
		workers = given.MaxWorkers
	}
	if given.MemoryLimit > 0 && given.MemoryLimit < leastHostMemory {
		return settings.Errorf("%s is for all sites together: want at least %d MB", given.Cite(settings.MemoryLimit), leastHostMemory>>20)
	}
	return hosting.Run(hosting.Config{
		Given: orDefault(in.given), State: in.state, Workers: workers, MemoryLimit: given.MemoryLimit,
		Listen: given.Listen, Heartbeat: given.Heartbeat, Version: version.String(), Log: in.log,
	})
}
