package parent

import (
	"os"

	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

// becomeOSUser follows the opening of the sockets, for which a pool may need root.
func (p *parent) becomeOSUser(site *sites.Site) error {
	user, err := discovery.ChooseOSUser(p.Settings, site)
	if err != nil || !user.IsNew {
		return err
	}
	if p.serves(settings.Control) {
		_ = os.Lchown(p.Settings.Control, user.UID, user.GID) // so that the pool can remove it from /tmp
	}
	if err := user.Become(&p.Inputs, discovery.RunsJobs); err != nil {
		return err
	}
	p.Log.Info("no longer root", "user", user.Name, "why", user.Why())
	return nil
}
