// Command queuety-pool supervises the workers of a job queue in MySQL, and operates that queue.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unsafe"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/queuety-pool/queuety-pool/internal/command/version"
	"github.com/queuety-pool/queuety-pool/internal/operator/printable"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

func main() {
	discovery.RestorePWD()
	root := newRoot()
	root.SetArgs(takeArguments())
	err := root.Execute()
	if err == nil {
		return
	}
	complain(err)
	if isUsageError(err) {
		os.Exit(2)
	}
	os.Exit(1)
}

func isUsageError(err error) bool {
	_, is := errors.AsType[settings.Error](err)
	return is
}

// complain prints an error on one line.
func complain(err error) {
	fmt.Fprintln(os.Stderr, "queuety-pool:", printable.Text(printable.WithoutPasswords(strings.Join(strings.Fields(err.Error()), " "))))
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "queuety-pool",
		Short: "Background worker for WordPress, and for job queues in MySQL",
		Long: "Runs the jobs of a Queuety queue in a pool of worker processes, and with --sources those of\n" +
			"Action Scheduler and WP-Cron. With no command it runs the pool.\n" +
			"Each flag of the pool is also a variable: --max-workers is QUEUETY_MAX_WORKERS.",
		Example: "  queuety-pool --sources=all --min-workers=2 --max-workers=6",
		Version: version.String(), SilenceErrors: true, SilenceUsage: true, PersistentPreRunE: refuseSecondValues, RunE: work,
		Args: refuseUnknownCommand,
	}
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "source" {
			return "sources"
		}
		return pflag.NormalizedName(name)
	})
	root.SetFlagErrorFunc(explainFlagError)
	addSettings(root.PersistentFlags(), settings.CommonFlag)
	addSettings(root.Flags(), settings.PoolFlag)
	root.AddCommand(poolCommands()...)
	root.AddCommand(queueCommands()...)
	root.AddCommand(changeCommands()...)
	root.AddCommand(scheduleCommand(), hostCommand(), companionCommand(), notifyTestCommand(), manualCommand())
	root.AddCommand(dispatchCommand(), statusCommand(), listCommand(), statsCommand(), inspectCommand(), fleetCommand(), machinesCommand(), consoleCommand(), doctorCommand())
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version", Args: exactly(0),
		RunE: func(*cobra.Command, []string) error { return say("queuety-pool %s", version.String()) },
	})
	rememberValues(root)
	completeChoices(root)
	return root
}

// takeArguments copies the arguments, and blanks the secrets in the originals, which ps shows to everyone.
func takeArguments() []string {
	arguments := []string{}
	for i, original := range os.Args[1:] {
		arguments = append(arguments, strings.Clone(original))
		flag, secret, _ := strings.Cut(original, "=")
		if followsFlag := i > 0 && isSecretFlag(arguments[i-1]); followsFlag {
			flag, secret = arguments[i-1], original
		}
		if isSecretFlag(flag) {
			copy(unsafe.Slice(unsafe.StringData(secret), len(secret)), strings.Repeat("x", len(secret)))
		}
	}
	return arguments
}

func isSecretFlag(argument string) bool {
	name, isFlag := strings.CutPrefix(argument, "--")
	return isFlag && settings.IsSecretFlag(name)
}

func queueCommands() []*cobra.Command {
	return []*cobra.Command{
		migrateCommand(),
		pauseCommand("pause", "Stop workers from taking the jobs of a queue, a source or a handler", true),
		pauseCommand("resume", "Let workers take paused jobs again", false),
		purgeCommand(),
	}
}
