package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/queuety-pool/queuety-pool/internal/command/render"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/settings"
)

// whereJobsAre is the settings of which someone who gives two may well expect the jobs of both to be served.
var whereJobsAre = []settings.Name{
	settings.Path, settings.URL, settings.Bootstrap, settings.DSN, settings.DSNFile, settings.DBPrefix, settings.Network, settings.Handlers,
}

// addSettings adds the flags of a scope, or only those named. They are all text, which settings parses.
func addSettings(flags *pflag.FlagSet, scope settings.Scope, only ...settings.Name) {
	for _, d := range settings.Definitions(operator.Sources) {
		wanted := len(only) == 0 || slices.Contains(only, d.Name)
		if d.Scope != scope || !wanted {
			continue
		}
		switch {
		case d.IsSwitch():
			flags.VarPF(&switchFlag{text: "false"}, d.Flag(), "", d.Help).NoOptDefVal = "true"
		case d.IsList():
			flags.Var(commaList(d.Default), d.Flag(), d.Help)
		default:
			flags.String(d.Flag(), d.Default, d.Help)
		}
		if slices.Contains(whereJobsAre, d.Name) {
			takeOneValue(flags, d.Flag())
		}
	}
	if scope == settings.PoolFlag && len(only) == 0 {
		flags.StringArray(settings.FallbackFlag, nil, "`FLAG=VALUE`, such as max-workers=6, for when no flag or variable says otherwise; may be repeated")
	}
}

// withSources lets a command work on actions and events too.
func withSources(cmd *cobra.Command) *cobra.Command {
	addSettings(cmd.Flags(), settings.PoolFlag, settings.Sources)
	return cmd
}

func withFormat(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String("format", render.Table, "`table|json|csv`")
	return cmd
}

func formatOf(cmd *cobra.Command) (string, error) {
	flag := cmd.Flags().Lookup("format")
	if flag == nil {
		return "", nil
	}
	return choose("--format", flag.Value.String(), render.Table, render.JSON, render.CSV)
}

func choose(flag, text string, choices ...string) (string, error) {
	choice, err := settings.Choose(text, choices...)
	if err != nil {
		return "", settings.Errorf("%s is %.80q: %w", flag, text, err)
	}
	return choice, nil
}

// completeChoices has shells offer the values that a flag's help lists as `a|b`, and the sources.
func completeChoices(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		listed, _ := pflag.UnquoteUsage(flag)
		choices := strings.Split(listed, "|")
		if flag.Name == "sources" {
			choices = []string{"all"}
			for _, d := range operator.Sources {
				choices = append(choices, string(d.Source))
			}
		}
		if len(choices) > 1 {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
		}
	})
	for _, sub := range cmd.Commands() {
		completeChoices(sub)
	}
}

func exactly(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != n || slices.ContainsFunc(args, func(arg string) bool { return strings.TrimSpace(arg) == "" }) {
			return settings.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// switchFlag may stand alone, and takes on and off as well as true and false.
type switchFlag struct{ text string }

func (s *switchFlag) Set(text string) error {
	if on, err := strconv.ParseBool(text); err == nil {
		text = strconv.FormatBool(on)
	}
	s.text = text
	return nil
}

func (s *switchFlag) String() string   { return s.text }
func (s *switchFlag) Type() string     { return "bool" }
func (s *switchFlag) IsBoolFlag() bool { return true }
