package main

import (
	"cmp"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/queuety-pool/queuety-pool/internal/command/logging"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

// invocation is a command's settings and log.
type invocation struct {
	inputs   settings.Inputs
	settings *settings.Settings
	log      *slog.Logger
	flushLog func()
	// site is set by enterSite, even for a command that loads it only for some changes. It is nil if there is none.
	site *sites.Site
}

// begin reads the settings. A quiet command logs only what goes wrong, and a flush also what its
// jobs print, unless told otherwise.
func begin(cmd *cobra.Command, quiet bool) (in *invocation, err error) {
	// The secrets leave the environment, which children and their handlers inherit.
	secrets := map[string]string{}
	names := []string{settings.DSNFile.Variable(), passwordVariable}
	for _, secret := range settings.Secrets {
		names = append(names, secret.Variable())
	}
	for _, name := range names {
		secrets[name] = os.Getenv(name)
		_ = os.Unsetenv(name)
	}
	readsSourcesVariable := cmd.Flags().Lookup("sources") != nil && cmd.Annotations[flagOnly] == ""
	isUnread := map[string]bool{settings.Sources.Variable(): !readsSourcesVariable, settings.FallbackVariable: cmd.Flags().Lookup(settings.FallbackFlag) == nil}
	for _, secret := range []settings.Name{settings.Notify, settings.SMTP, settings.Heartbeat} {
		isUnread[secret.Variable()] = cmd.Flags().Lookup("notify") == nil // a mistake in one must not stop a retry
	}
	in = &invocation{inputs: settings.Inputs{Sources: operator.Sources, Flags: map[string]string{}, Getenv: func(name string) string {
		if isUnread[name] {
			return ""
		}
		return cmp.Or(secrets[name], os.Getenv(name))
	}}}
	cmd.Flags().Visit(func(flag *pflag.Flag) { in.inputs.Flags[flag.Name] = flag.Value.String() })
	in.inputs.Fallbacks, _ = cmd.Flags().GetStringArray(settings.FallbackFlag) // not every command has it
	in.settings, err = settings.Load(in.inputs)
	if err != nil {
		return nil, err
	}
	isFlush := cmd.Name() == "flush"
	options := logging.Options{Format: in.settings.LogFormat, Level: in.settings.LogLevel, OverBar: isFlush && isTerminal(os.Stderr)}
	if quiet && !in.settings.Given(settings.LogLevel) {
		options.Level, options.JobOutput = slog.LevelWarn, isFlush
	}
	in.log, in.flushLog = logging.New(os.Stderr, options)
	warnOfMistypedVariables(in.log)
	return in, nil
}

// enterSite finds the site, and becomes the user whom its code runs as. It returns the site that the command begins
// by loading, if any. One that runs no job does without as much of it as it can, so that a broken site or a deleted
// user need not keep an operator out.
func (in *invocation) enterSite(cmd *cobra.Command) (*sites.Site, error) {
	given, runsSiteCode := in.settings, cmd.Name() == "recover"
	purpose := discovery.LoadsSite
	if databaseIsGiven(given) && !runsSiteCode && len(wantedSources(given).OfWordPress()) == 0 && !given.Network {
		purpose = discovery.UsesDatabase
	}
	found, err := discovery.FindSite(given)
	if err != nil && purpose == discovery.LoadsSite {
		return nil, err
	}
	user, err := discovery.ChooseOSUser(given, found.Site)
	if err != nil {
		return nil, err
	}
	if err := user.Become(&in.inputs, purpose); err != nil {
		return nil, err
	}
	in.site = found.Site
	if in.site == nil || purpose == discovery.UsesDatabase {
		return nil, nil
	}
	if runsSiteCode {
		return new(*in.site), nil
	}
	return withoutUser(in.site), nil
}

func withoutUser(site *sites.Site) *sites.Site {
	loaded := *site
	loaded.User, loaded.FileUser = "", ""
	return &loaded
}
