package main

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/queuety-pool/queuety-pool/internal/settings"
)

// This file says what comes of a flag that is given twice. A list adds up. Two values are refused of a flag that says
// which jobs are meant or what a job is, since both may have been meant. Of any other the last counts, so that a script
// can override its own flags, and the log says so.

// listFlag is a list to which the flag adds each time that it is given.
type listFlag struct {
	text, separator string
	isGiven         bool
}

func commaList(fallback string) *listFlag { return &listFlag{text: fallback, separator: ","} }

func (l *listFlag) Set(text string) error {
	if l.isGiven {
		text = l.text + l.separator + text
	}
	l.text, l.isGiven = text, true
	return nil
}

func (l *listFlag) String() string { return l.text }
func (l *listFlag) Type() string   { return "string" }

// rememberingFlag keeps each different value that a flag has had.
type rememberingFlag struct {
	pflag.Value
	values []string
}

func (r *rememberingFlag) Set(text string) error {
	err := r.Value.Set(text)
	value := strings.TrimSpace(r.String())
	r.values = append(slices.DeleteFunc(r.values, func(earlier string) bool { return earlier == value }), value)
	return err
}

// rememberValues is for the root, once it has all its commands.
func rememberValues(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if _, isList := flag.Value.(*listFlag); !isList && flag.Name != settings.FallbackFlag {
			flag.Value = &rememberingFlag{Value: flag.Value}
		}
	})
	for _, sub := range cmd.Commands() {
		rememberValues(sub)
	}
}

func valuesOf(flag *pflag.Flag) []string {
	if remembering, remembers := flag.Value.(*rememberingFlag); remembers {
		return remembering.values
	}
	return nil
}

const oneValue = "takes one value"

// takeOneValue marks flags of which a second value is refused.
func takeOneValue(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Lookup(name).Annotations = map[string][]string{oneValue: nil}
	}
}

func takesOneValue(flag *pflag.Flag) bool {
	_, isMarked := flag.Annotations[oneValue]
	return isMarked
}

// refuseSecondValues names no value, since one may be a DSN.
func refuseSecondValues(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if takesOneValue(flag) && len(valuesOf(flag)) > 1 {
			err = settings.Errorf("--%s is given twice, with different values; it takes one", flag.Name)
		}
	})
	return err
}

func warnOfOverrides(cmd *cobra.Command, log *slog.Logger) {
	warn := func(flag string, values []string) {
		for _, dropped := range values {
			if used := values[len(values)-1]; dropped != used {
				log.Warn("a flag is given twice, and the last value counts", "flag", "--"+flag, "dropped", dropped, "used", used)
			}
		}
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		onlyChangesOutput := slices.Contains([]string{"format", "log-format", "log-level"}, flag.Name)
		switch values := valuesOf(flag); {
		case takesOneValue(flag) || onlyChangesOutput:
		case settings.IsSecretFlag(flag.Name) && len(values) > 1:
			log.Warn("a flag is given twice, and the last value counts", "flag", "--"+flag.Name)
		default:
			warn(flag.Name, values)
		}
	})
	fallbacks, _ := cmd.Flags().GetStringArray(settings.FallbackFlag) // not every command has it
	byFlag := map[string][]string{}
	for _, pair := range fallbacks {
		flag, value, _ := strings.Cut(pair, "=")
		byFlag[flag] = append(byFlag[flag], strings.TrimSpace(value))
	}
	for flag, values := range byFlag {
		if !settings.IsListFlag(flag) {
			warn(settings.FallbackFlag+"="+flag, values)
		}
	}
}
