package main

import (
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/queuety-pool/queuety-pool/internal/nearmiss"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/settings"
)

// This file names what was probably meant by a command, flag or variable that does not exist.

// refuseUnknownCommand is the Args of a command whose only arguments are its subcommands.
func refuseUnknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			names = append(names, sub.Name())
		}
	}
	if meant := nearmiss.Of(args[0], names); meant != "" {
		return settings.Errorf("unknown command %.80q; did you mean %s?", args[0], meant)
	}
	return settings.Errorf("unknown command %.80q; see %s --help", args[0], cmd.CommandPath())
}

func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	if !isUnknown {
		return settings.Errorf("%w", err)
	}
	// The flag may be right for the command that was meant.
	if typed := cmd.Flags().Args(); cmd.HasSubCommands() && len(typed) > 0 {
		return refuseUnknownCommand(cmd, typed)
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	// After a single dash, pflag has taken a long name for a row of short ones.
	typed, _, _ := strings.Cut(unknown.GetSpecifiedShortnames(), "=")
	if typed == "" {
		typed = unknown.GetSpecifiedName()
	}
	if meant := nearmiss.Of(typed, names); meant != "" {
		return settings.Errorf("unknown flag: %.80s; did you mean --%s?", typed, meant)
	}
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		return settings.Errorf("unknown flag: -%.1s", letters) // the rest may be a password, as mysql takes one
	}
	return settings.Errorf("%w", err)
}

const variablePrefix = "QUEUETY_"

// warnOfMistypedVariables says nothing of a name that is far from all of ours, since sites and handlers have their own.
func warnOfMistypedVariables(log *slog.Logger) {
	// The last is the plugin's, and would pass for TABLE_LOGS.
	known := []string{settings.FallbackVariable, unitVariable, findVariable, configVariable, stateVariable, passwordVariable, passwordVariable + "_FILE", "QUEUETY_TABLE_LOCKS"}
	for _, d := range settings.Definitions(operator.Sources) {
		known = append(known, d.Variable())
	}
	endings := make([]string, len(known))
	for i, name := range known {
		endings[i] = strings.TrimPrefix(name, variablePrefix)
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		prefix, ending, _ := strings.Cut(name, "_")
		looksLikeOurs := nearmiss.Of(prefix+"_", []string{variablePrefix}) != "" && !strings.EqualFold(prefix, "queue")
		if !looksLikeOurs || value == "" || slices.Contains(known, name) {
			continue
		}
		if meant := nearmiss.Of(ending, endings); meant != "" {
			log.Warn("the variable " + name + " has no effect; did you mean " + variablePrefix + meant + "?")
		}
	}
}

// commandGroup makes a command that only has others, and names them if none is given.
func commandGroup(name, short, choices string) *cobra.Command {
	return &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, RunE: func(cmd *cobra.Command, args []string) error {
		if err := refuseUnknownCommand(cmd, args); err != nil {
			return settings.Errorf("usage: %s %s; %w", cmd.CommandPath(), choices, err)
		}
		return settings.Errorf("usage: %s %s", cmd.CommandPath(), choices)
	}}
}
