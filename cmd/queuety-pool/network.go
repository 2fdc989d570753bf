package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
)

// This file says what each kind of command does under --network. A report reads all the sites at once, and needs nothing here.

func withNetwork(cmd *cobra.Command) *cobra.Command {
	addSettings(cmd.Flags(), settings.PoolFlag, settings.Network, settings.Sites, settings.SkipSites)
	return cmd
}

// letURLNameOneSite is for the commands that run no pool. Were --url only to find the network, as it does for a pool,
// someone who meant one site would change them all.
func letURLNameOneSite(cmd *cobra.Command) error {
	flags := cmd.Flags()
	if url, _ := flags.GetString("url"); strings.TrimSpace(url) == "" {
		return nil
	}
	for _, list := range []string{"sites", "skip-sites"} {
		if flags.Changed(list) {
			return settings.Errorf("--url names one site, which contradicts --%s; give one of them", list)
		}
	}
	return flags.Set("network", "off")
}

// checkSiteNames refuses a name that is mistyped, since the command would leave that site out, or in, without a word.
func (s *session) checkSiteNames() error {
	// A variable is the pool's, and may well name a site that has since been deleted.
	isTyped := s.Settings.Values[settings.Sites].Origin == settings.Flag || s.Settings.Values[settings.SkipSites].Origin == settings.Flag
	if complaints := s.UnknownSites(); len(complaints) > 0 && isTyped {
		return settings.Errorf("%s", complaints[0])
	}
	if warning := s.SuspendedSites(); warning != "" {
		s.log.Warn(warning)
	}
	return nil
}

// onSite runs a command as if --url had named that site.
func (s *session) onSite(ctx context.Context, site roster.Site, run action) error {
	inputs := s.inputs
	inputs.Flags = maps.Clone(inputs.Flags)
	maps.DeleteFunc(inputs.Flags, func(flag, _ string) bool { return flag == "sites" || flag == "skip-sites" })
	inputs.Flags["network"] = "off"
	if has := site.Sources; !s.Settings.Sources.Whichever && len(has) > 0 {
		inputs.Flags["sources"] = strings.Join(has.Names(), ",") // a site need not have each that the network is asked for
	}
	log := s.log.With("site", site.URL)
	target, err := discovery.Discover(ctx, inputs, new(s.Site.InNetwork(site.Site)), log)
	if err != nil {
		return err
	}
	defer target.Close()
	return run(ctx, &session{Target: target, inputs: inputs, log: log, command: s.command, args: s.args, format: s.format, found: s.found, label: site.URL + ": "})
}

// onOneSite makes a command that names a job, or adds one. Each site has ids of its own, so it must be told which is meant.
func onOneSite(cmd *cobra.Command, run action) *cobra.Command {
	withNetwork(cmd).RunE = onQueue(func(ctx context.Context, s *session) error {
		if s.Network == nil {
			return run(ctx, s)
		}
		meant := slices.DeleteFunc(slices.Clone(s.Network.Sites), func(site roster.Site) bool { return !site.IsSelected })
		if len(meant) != 1 {
			return settings.Errorf("%s works on one site, and %s means %d; give --url", cmd.Name(), s.Settings.Cite(settings.Network), len(meant))
		}
		return s.onSite(ctx, meant[0], prepared(run))
	})
	return cmd
}

// onEachSite makes a command that is run on every site that it concerns. One site's failure stops no other.
func onEachSite(cmd *cobra.Command, concerned func(context.Context, *session) ([]roster.Site, error), run action) *cobra.Command {
	withNetwork(cmd).RunE = onQueue(func(ctx context.Context, s *session) error {
		if s.Network == nil {
			return run(ctx, s)
		}
		all, err := concerned(ctx, s)
		if err != nil {
			return err
		}
		return s.onEach(ctx, cmd.Name(), all, prepared(run))
	})
	return cmd
}

func (s *session) onEach(ctx context.Context, command string, all []roster.Site, run action) error {
	done, failed := 0, 0
	for _, site := range all {
		err := s.onSite(ctx, site, run)
		_, isWrongUsage := errors.AsType[settings.Error](err)
		boot, failedToBoot := errors.AsType[*php.BootError](err)
		switch {
		case err == nil:
			done++
		case isWrongUsage:
			return err
		case failedToBoot && boot.Refused: // the plugin has left its tables behind
			s.log.Warn("a site is passed over", "site", site.URL, "why", err.Error())
		default:
			failed++
			s.log.Error("the command has failed on a site", "site", site.URL, "error", err.Error())
		}
	}
	if failed > 0 {
		return fmt.Errorf("%s has failed on %d of %d sites", command, failed, done+failed)
	}
	if done == 0 {
		return say("No site of the network has anything for %s to do.", command)
	}
	return nil
}

func sitesWithWantedSources(_ context.Context, s *session) ([]roster.Site, error) {
	return slices.DeleteFunc(roster.Served(s.Network.Sites), func(site roster.Site) bool { return len(site.Sources) == 0 }), nil
}

func sitesWithClaims(ctx context.Context, s *session) (all []roster.Site, err error) {
	scope, err := s.Scope().ToRecover(ctx)
	for _, member := range scope.Sites {
		all = append(all, member.Site)
	}
	return all, err
}
