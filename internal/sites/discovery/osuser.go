package discovery

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/linux/account"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// OSUser is the user of the system whom a command is to run as. Root would leave files that the web server cannot change.
type OSUser struct {
	account.User
	// Owner is the site's, or nil without a WordPress.
	Owner *Owner
	// IsNew says that the command was started as root, and is not to stay that.
	IsNew bool

	settings *settings.Settings
	site     *sites.Site
}

// ChooseOSUser returns the user that --os-user names; else for root the site's owner; else the present user.
func ChooseOSUser(s *settings.Settings, site *sites.Site) (*OSUser, error) {
	present := account.WithID(os.Geteuid(), os.Getegid())
	u := &OSUser{User: present, Owner: ownerOf(site), settings: s, site: site}
	if present.IsRoot() && u.Owner != nil {
		u.User = u.Owner.User
	}
	if u.mustBeOwner() && present.IsRoot() {
		if err := u.checkOwner(); err != nil {
			return nil, settings.Errorf("%s is %s, but %w; name the user to run as, with --os-user or QUEUETY_OS_USER", s.Cite(settings.OSUser), SiteOwner, err)
		}
	}
	if u.isNamed() {
		named, err := account.Named(s.OSUser)
		if err != nil {
			return nil, settings.Errorf("%s is %.80q: %w", s.Cite(settings.OSUser), s.OSUser, err)
		}
		if named.UID != u.UID { // an owner without an entry keeps the group of its folder
			u.User = named
		}
	}
	u.IsNew = u.UID != present.UID
	if u.IsNew && !present.IsRoot() {
		return nil, settings.Errorf("%s is %q, but this was started as %s, and only root can become another user", s.Cite(settings.OSUser), s.OSUser, present.Name)
	}
	return u, nil
}

// SiteOwner is the --os-user of a service that root starts unattended.
const SiteOwner = "site-owner"

func (u *OSUser) mustBeOwner() bool { return strings.EqualFold(u.settings.OSUser, SiteOwner) }
func (u *OSUser) isNamed() bool     { return u.settings.OSUser != "" && !u.mustBeOwner() }

// checkOwner keeps the site's code from running as root. It also keeps one user from having their code
// run as another, by a link or a WP_CONTENT_DIR that leads to that user's folder.
func (u *OSUser) checkOwner() error {
	if u.Owner == nil {
		return errors.New("there is no WordPress site")
	}
	return u.Owner.check(u.site, contentFolder(u.site))
}

func (o *Owner) check(site *sites.Site, content string) error {
	if o.IsRoot() {
		return fmt.Errorf("root %s", o.Claim())
	}
	if err := checkSoleWriter(o.User, site, content); err != nil {
		return fmt.Errorf("%s %s, and %w", o.Name, o.Claim(), err)
	}
	return nil
}

func checkSoleWriter(user account.User, site *sites.Site, content string) error {
	return cmp.Or(user.CheckSoleWriter(site.Path+"/wp-load.php"), user.CheckSoleWriter(configFile(site)), user.CheckSoleWriter(content))
}

// UserForHost is the user that a host runs the WordPress at root as: the one that is named, or else its owner.
// It opens no file, since the site may have put anything in a file's place.
func UserForHost(root, name string) (account.User, error) {
	site := &sites.Site{Path: root}
	content := usualContentFolder(site)
	if name == "" || strings.EqualFold(name, SiteOwner) {
		owner := ownerByContent(site, content)
		if owner == nil {
			return account.User{}, errors.New("it has gone")
		}
		if err := owner.check(site, content); err != nil {
			return owner.User, fmt.Errorf("%w; if that is meant, name the user to run it as with os-user in the host's file", err)
		}
		return owner.User, nil
	}
	user, err := account.Named(name)
	if err == nil && user.IsRoot() {
		err = checkSoleWriter(user, site, content)
	}
	if err != nil {
		return user, fmt.Errorf("its os-user is %.80s, but %w", name, err)
	}
	return user, nil
}

// Why says what has made it this user.
func (u *OSUser) Why() string {
	switch {
	case u.isNamed():
		return "as " + u.settings.Cite(settings.OSUser) + " says"
	case u.Owner != nil && u.Owner.UID == u.UID:
		return "who " + u.Owner.Claim()
	default:
		return "who started it"
	}
}

// Become must come before any of the site's code runs, and after all that needs root. It leaves what only root
// could read in inputs, and fails if the user cannot reach what the purpose needs.
func (u *OSUser) Become(inputs *settings.Inputs, purpose Purpose) (err error) {
	if !u.IsNew {
		return nil
	}
	if u.settings.DSNFile != "" {
		if inputs.DSNOfFile, err = givenDSN(u.settings); err != nil {
			return err
		}
	}
	needs := needsOf(purpose, u.settings, u.site)
	if err := account.Become(u.User); err != nil {
		return settings.Errorf("cannot run as %s, %s: %w; start this as that user, or give --os-user=root", u.Name, u.Why(), err)
	}
	for _, need := range needs {
		if err := need.check(); err != nil {
			return settings.Errorf("this runs as %s, %s, and that user %w; change that, or name another user with --os-user", u.Name, u.Why(), err)
		}
	}
	return nil
}
