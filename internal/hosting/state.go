package hosting

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/queuety-pool/queuety-pool/internal/hosting/installs"
	"github.com/queuety-pool/queuety-pool/internal/linux/account"
	"github.com/queuety-pool/queuety-pool/internal/settings"
)

// The host's folder has its socket, what each receiver of notices has been told, and in tmp a folder for each site.

// DefaultState is that of --state.
func DefaultState() string {
	cache, err := os.UserCacheDir()
	if os.Geteuid() == 0 || err != nil {
		return "/var/lib/queuety-pool"
	}
	return filepath.Join(cache, "queuety-pool")
}

// ControlSocket is where a host with that folder is asked how it is.
func ControlSocket(state string) string { return filepath.Join(state, "control") }

// onlyPassThrough lets a site reach its own folder, and list no other.
const onlyPassThrough = 0o711

func makeState(state string) error {
	temps := filepath.Join(state, "tmp")
	me := account.WithID(os.Geteuid(), os.Getegid())
	err := me.CheckSoleWriter(temps)
	if err == nil {
		err = os.MkdirAll(temps, onlyPassThrough)
	}
	if err == nil { // another may have been quicker, in a folder such as /tmp
		err = cmp.Or(me.CheckSoleWriter(temps), checkIsNotShared(state))
	}
	if err == nil {
		err = cmp.Or(os.Chmod(state, onlyPassThrough), os.Chmod(temps, onlyPassThrough))
	}
	if err != nil {
		return settings.Errorf("--state cannot be %s: %w", state, err)
	}
	return nil
}

func checkIsNotShared(folder string) error {
	info, err := os.Stat(folder)
	if err == nil && info.Mode()&fs.ModeSticky != 0 {
		return errors.New("anyone can add to it; name a folder of the host's own")
	}
	return err
}

// tempOf is another folder if the site gets another owner.
func tempOf(state string, s installs.Install) string {
	return filepath.Join(state, "tmp", fmt.Sprintf("%d-%.6x", s.User.UID, sha256.Sum256([]byte(s.Path))))
}

// makeTemp touches nothing inside, where the site may have put any link.
func makeTemp(state string, s installs.Install) (string, error) {
	temp := tempOf(state, s)
	if err := os.Mkdir(temp, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	if os.Geteuid() != 0 {
		return temp, nil
	}
	return temp, os.Lchown(temp, s.User.UID, s.User.GID)
}

// WasServed goes by the folder that the site's first pool has been given.
func WasServed(state string, s installs.Install) bool {
	_, err := os.Lstat(tempOf(state, s))
	return err == nil
}
