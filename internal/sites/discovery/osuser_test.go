package discovery

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

func TestAServiceBecomesTheOwnerOnlyOfASiteThatNobodyElseCanChange(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("giving files to other users needs root")
	}
	for setUp, want := range map[string]string{
		"chown -R 4001 .":               "4001",
		"chown 4001 wp-content":         "4001",
		"chown 4001 wp-content/uploads": "4001",

		"true": "but root owns",
		"chown -R 4001 .; chown 4002 wp-config.php":                                       "4002 can change",
		"chown -R 4001 .; chown 4002 ..":                                                  "4002 can change",
		"chown -R 4001 .; chmod o+w wp-content":                                           "anyone can change",
		"chown 4001 wp-content/uploads; chgrp 4002 wp-content; chmod g+w wp-content":      "the group 4002 can change",
		"mv wp-content ..; chown 4001 ../wp-content; chown 4002 .; ln -s ../wp-content .": "4002 can change",
	} {
		root := t.TempDir() + "/site"
		if output, err := exec.Command("sh", "-ec", `umask 022; mkdir -p "$0/wp-content/uploads"; cd "$0"; touch wp-load.php wp-config.php; `+setUp, root).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		user, err := ChooseOSUser(&settings.Settings{OSUser: SiteOwner}, &sites.Site{Path: root})
		got := fmt.Sprint(err)
		if err == nil {
			got = user.Name
		}
		if isRefusal := strings.Contains(want, " "); !strings.Contains(got, want) || isRefusal != (err != nil) {
			t.Errorf("%s: got %s, want %s", setUp, got, want)
		}
	}
	if _, err := ChooseOSUser(&settings.Settings{OSUser: SiteOwner}, nil); !strings.Contains(fmt.Sprint(err), "there is no WordPress site") {
		t.Errorf("without a site: got %v", err)
	}
}
