package main

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/companion"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

func companionCommand() *cobra.Command {
	cmd := commandGroup("companion", "Install, remove or print the optional must-use plugin", "install|remove|print")
	cmd.Long = "The companion is one must-use plugin. It keeps web requests from losing each other's WP-Cron events, lets the pool\n" +
		"wait for the request that stored a job, and refreshes the web server's OPcache after an update by the pool or WP-CLI."
	cmd.AddCommand(
		&cobra.Command{Use: "install", Short: "Put the plugin in the site, or bring it up to date", Args: exactly(0), RunE: onWordPress(installCompanion)},
		&cobra.Command{Use: "remove", Short: "Delete the plugin, even if the site does not load", Args: exactly(0), RunE: onWordPress(removeCompanion)},
		&cobra.Command{Use: "print", Short: "Print the plugin, to deploy it with the site's code", Args: exactly(0), RunE: printCompanion},
	)
	return cmd
}

// onWordPress makes a command that needs a site's files, and no queue.
func onWordPress(run func(context.Context, sites.Site, *slog.Logger) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		in, err := begin(cmd, true)
		if err != nil {
			return err
		}
		defer in.flushLog()
		warnOfOverrides(cmd, in.log)
		found, err := discovery.FindSite(in.settings)
		if err != nil {
			return err
		}
		if found.Site == nil || found.Site.Path == "" {
			return settings.Errorf("the companion is a WordPress plugin: run this in a WordPress directory or give --path, without --bootstrap")
		}
		user, err := discovery.ChooseOSUser(in.settings, found.Site)
		if err != nil {
			return err
		}
		if err := user.Become(&in.inputs, discovery.LoadsSite); err != nil {
			return err
		}
		return run(cmd.Context(), *found.Site, in.log)
	}
}

func installCompanion(ctx context.Context, site sites.Site, log *slog.Logger) error {
	folder, err := companion.Find(ctx, site, log)
	if err != nil {
		return err
	}
	was, err := folder.Install()
	switch {
	case err != nil:
		return err
	case was == companion.Current:
		return say("%s is up to date.", folder.File())
	case was == companion.Outdated:
		return say("Updated %s. Reload the web server's PHP if it has opcache.validate_timestamps=0.", folder.File())
	}
	return say("Installed %s.", folder.File())
}

func removeCompanion(ctx context.Context, site sites.Site, _ *slog.Logger) error {
	folder, loadErr := companion.Find(ctx, site, slog.New(slog.DiscardHandler))
	if loadErr != nil {
		folder = companion.Guess(ctx, site)
	}
	was, err := folder.Remove()
	switch {
	case err != nil:
		return err
	case was != companion.Missing:
		return say("Removed %s.", folder.File())
	case loadErr != nil:
		return fmt.Errorf("the companion is not in %s, and the site cannot say if it has another folder: %w", folder, loadErr)
	}
	return say("The companion is not in %s.", folder)
}

func printCompanion(*cobra.Command, []string) error {
	_, err := fmt.Print(companion.Source())
	return err
}
