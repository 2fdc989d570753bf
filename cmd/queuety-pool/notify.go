package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/hosting"
	"github.com/queuety-pool/queuety-pool/internal/notify"
	"github.com/queuety-pool/queuety-pool/internal/parent"
	"github.com/queuety-pool/queuety-pool/internal/parent/notices"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

// notifyTestCommand loads no site and opens no database, as a notice needs neither.
func notifyTestCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "notify-test", Short: "Send a notice to each receiver of --notify, and say how that went", Args: exactly(0), RunE: notifyTest}
	addSettings(cmd.Flags(), settings.PoolFlag)
	addUnitFlag(cmd)
	return cmd
}

func notifyTest(cmd *cobra.Command, _ []string) error {
	if _, err := adoptService(cmd); err != nil {
		return err
	}
	in, err := begin(cmd, true)
	if err != nil {
		return err
	}
	defer in.flushLog()
	if len(in.settings.Notify) == 0 {
		return settings.Errorf("notify-test needs --notify or %s, the same as the pool's", settings.Notify.Variable())
	}
	// Mail goes out as the pool's user, who may be refused where root is not.
	found, _ := discovery.FindSite(in.settings)
	user, err := discovery.ChooseOSUser(in.settings, found.Site)
	if err == nil {
		err = user.Become(&in.inputs, discovery.UsesDatabase)
	}
	if err != nil {
		return err
	}

	sender := parent.SenderFor(in.settings, found.Site)
	return sendTests(cmd.Context(), in.settings.Notify, func(notify.Receiver) notices.Sender { return sender })
}

func hostNotifyTestCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "notify-test", Short: "Send a notice to each receiver of any site, and say how that went", Args: exactly(0), RunE: hostNotifyTest}
	addSettings(cmd.Flags(), settings.PoolFlag, settings.Notify, settings.SMTP)
	return cmd
}

func hostNotifyTest(cmd *cobra.Command, _ []string) error {
	in, err := beginHost(cmd, true)
	if err != nil {
		return err
	}
	defer in.flushLog()
	plan, err := in.sitesMeant().Read()
	if err != nil {
		return err
	}
	found, _ := plan.Find()
	var receivers []notify.Receiver
	senders := map[string]notices.Sender{}
	for _, install := range found {
		for _, receiver := range install.Settings.Notify {
			if _, isKnown := senders[receiver.ID()]; !isKnown {
				receivers, senders[receiver.ID()] = append(receivers, receiver), hosting.SenderFor(install)
			}
		}
	}
	if len(receivers) == 0 {
		return settings.Errorf("no site has notify in the host's file; if the host has --notify or %s, give the same here", settings.Notify.Variable())
	}
	return sendTests(cmd.Context(), receivers, func(to notify.Receiver) notices.Sender { return senders[to.ID()] })
}

func sendTests(ctx context.Context, receivers []notify.Receiver, senderFor func(notify.Receiver) notices.Sender) error {
	failed := 0
	for i, receiver := range receivers {
		result := "delivered"
		if err := senderFor(receiver).SendTest(ctx, receiver); err != nil {
			result, failed = "failed: "+strings.Join(strings.Fields(err.Error()), " "), failed+1
		}
		_ = say("%d. %s: %s", i+1, receiver, result)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d receivers did not get the notice", failed, len(receivers))
	}
	return nil
}
