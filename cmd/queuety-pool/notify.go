package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/parent"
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

	sender, failed := parent.SenderFor(in.settings, found.Site), 0
	for i, receiver := range in.settings.Notify {
		result := "delivered"
		if err := sender.SendTest(cmd.Context(), receiver); err != nil {
			result, failed = "failed: "+strings.Join(strings.Fields(err.Error()), " "), failed+1
		}
		_ = say("%d. %s: %s", i+1, receiver, result)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d receivers did not get the notice", failed, len(in.settings.Notify))
	}
	return nil
}
