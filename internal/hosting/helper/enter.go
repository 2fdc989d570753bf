package helper

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/capacity"
	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/account"
	"github.com/queuety-pool/queuety-pool/internal/operator/printable"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/changes"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

const (
	// moreProcesses is how many processes and threads a site's may add to those of their user. The host ends a site long before that.
	moreProcesses = 1024
	// killedFirst has the kernel prefer a site's processes to the server's others, should memory run out.
	killedFirst = "500"
	// tempLife is how long a file lasts in a site's temporary folder.
	tempLife = 10 * 24 * time.Hour
)

// Enter makes this process what Start says. Nothing of a site's may be touched before it. leave tidies up.
func Enter(start *link.Start) (leave func(), err error) {
	_ = os.WriteFile("/proc/self/comm", []byte("queuety-pool"), 0)
	path := start.Flags["path"]
	if path != "" {
		_ = os.WriteFile("/proc/self/oom_score_adj", []byte(killedFirst), 0)
		if err := capacity.LimitUser(start.User.UID, moreProcesses); err != nil {
			return nil, fmt.Errorf("limit its processes: %w", err)
		}
	}
	if err := become(start.User); err != nil {
		return nil, fmt.Errorf("become %s: %w", start.User.Name, err)
	}
	leave = func() {}
	if path == "" {
		return leave, nil
	}
	if err := os.Chdir(path); err != nil {
		return nil, fmt.Errorf("it runs as %s, who cannot enter it: %w", start.User.Name, err)
	}
	temp := start.Temp
	if temp != "" {
		removeOld(temp)
	} else if temp, err = os.MkdirTemp("", "queuety-pool-"); err == nil {
		leave = func() { _ = os.RemoveAll(temp) }
	}
	variables := map[string]string{"PWD": path, "TMPDIR": temp}
	maps.Copy(variables, start.Variables)
	for name, value := range variables {
		err = cmp.Or(err, os.Setenv(name, value))
	}
	return leave, err
}

func become(user account.User) (err error) {
	if os.Geteuid() == 0 && !user.IsRoot() {
		err = account.Become(user)
	} else {
		err = user.SetVariables()
	}
	// The kernel does so by itself only under the usual fs.suid_dumpable.
	return cmp.Or(err, unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

func removeOld(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())) > tempLife {
			_ = os.RemoveAll(filepath.Join(folder, entry.Name()))
		}
	}
}

// Read is the task link.Read.
func Read(ctx context.Context, site sites.Site) *link.Reading {
	began := time.Now()
	config := php.ReadConfig(ctx, site)
	reading := &link.Reading{IsNetwork: config.IsNetwork}
	if db := config.Database; db != nil {
		digest := func(parts ...any) string { return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", parts))) }
		reading.Tables, reading.Login = digest(db.Address, db.Name, db.Prefix), digest(db.Address, db.Name, db.Prefix, db.User, db.Password, fmt.Sprint(db.TLS))
	}
	// Bedrock keeps its .env two folders above WordPress.
	for _, name := range []string{"wp-config.php", "../wp-config.php", ".env", "../.env", "../../.env"} {
		reading.Files = append(reading.Files, site.Path+"/"+name)
	}
	reading.Files = append(reading.Files, config.Files...)
	if files := changes.Take(reading.Files); len(files.ChangedSince(began)) == 0 {
		reading.Stamp = files.Stamp()
	}
	return reading
}

// FailureOf words the error that a helper ends with.
func FailureOf(err error) *link.Failure {
	_, isOfAFile := errors.AsType[*fs.PathError](err)
	return &link.Failure{
		Why:      jobs.CleanText(printable.WithoutPasswords(err.Error()), link.LongestText),
		IsOutage: discovery.Transient(err) && !php.IsBootError(err) && !isOfAFile, IsUpdating: php.IsMaintenance(err),
	}
}
