package main

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/settings"
)

// This file keeps a command from passing over what it was given, where that would have it reach other jobs than were meant.

// onWholePool is for the commands that talk to a pool, which cannot be narrowed.
func onWholePool(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { takeOneValue(cmd.Flags(), flag.Name) })
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range []string{"queue", "url"} {
			if cmd.Flags().Changed(name) {
				return settings.Errorf("%s works on the whole pool at --control, so it takes no --%s", cmd.Name(), name)
			}
		}
		return nil
	}
	return cmd
}

// warnOfUnusedFlags leaves variables alone, since pools of different sources may share those.
func warnOfUnusedFlags(given *settings.Settings, log *slog.Logger) {
	isTyped := func(name settings.Name) bool { return given.Values[name].Origin == settings.Flag }
	all, wanted := operator.Sources, wantedSources(given)
	for _, name := range []settings.Name{settings.Queue, settings.Weights} {
		if isTyped(name) && len(wanted.WithQueues()) == 0 {
			log.Warn(fmt.Sprintf("%s is for %s's jobs, which --sources leaves out; it narrows and orders no %s",
				given.Cite(name), all.WithQueues().Titles(), all.WithoutQueues().Nouns("or")))
		}
	}
	for _, name := range []settings.Name{settings.Parallel, settings.Retries} {
		if isTyped(name) && len(wanted.OfWordPress()) == 0 {
			log.Warn(fmt.Sprintf("%s is for %s, which --sources leaves out", given.Cite(name), all.OfWordPress().Plurals("and")))
		}
	}
}

// inputIsWaiting takes nothing from standard input, which may be that of a shell's loop.
func inputIsWaiting() bool {
	waiting, err := unix.IoctlGetUint32(int(os.Stdin.Fd()), unix.TIOCINQ)
	return err == nil && waiting > 0 && !isTerminal(os.Stdin)
}
