package discovery

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/sites"
)

func TestOwnerIsFoundWithoutRunningTheSite(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	const other = 61234
	for name, c := range map[string]struct {
		// A name that ends in a slash is a folder, and content that begins with -> is a link. WordPress is in web/wp.
		files layout
		// given is what the other user owns, and folder what must show the owner.
		given, folder string
		uid           int
	}{
		"plain":                    {layout{"web/wp/wp-content/": ""}, "web/wp/wp-content", "web/wp/wp-content", other},
		"root's":                   {layout{"web/wp/wp-content/uploads/": ""}, "web/wp", "web/wp/wp-content", 0},
		"only the uploads":         {layout{"web/wp/wp-content/uploads/": ""}, "web/wp/wp-content/uploads", "web/wp/wp-content/uploads", other},
		"a link":                   {layout{"shared/": "", "web/wp/wp-content": "->../../shared"}, "shared", "web/wp/wp-content", other},
		"a link to root's":         {layout{"shared/": "", "web/wp/wp-content": "->../../shared"}, "web/wp/wp-content", "web/wp/wp-content", other},
		"none that can be found":   {layout{"web/wp/": ""}, "web/wp", "web/wp", other},
		"Bedrock":                  {layout{"web/wp/wp-content/": "", "web/wp-config.php": "", "web/app/plugins/": ""}, "web/app", "web/app", other},
		"another site's beside it": {layout{"web/wp/wp-content/": "", "web/wp/wp-config.php": "", "web/app/plugins/": ""}, "web/app", "web/wp/wp-content", 0},
		"named beside the config": {
			layout{"web/wp/wp-content/": "", "web/stuff/": "", "web/wp-config.php": "<?php\r\ndefine( 'WP_CONTENT_DIR', dirname( __FILE__ ) . '/stuff' );"},
			"web/stuff", "web/stuff", other,
		},
		"named below ABSPATH": {layout{"web/wp/stuff/": "", "web/wp/wp-config.php": `<?php define("WP_CONTENT_DIR", ABSPATH . "stuff");`}, "web/wp/stuff", "web/wp/stuff", other},
		"named in full":       {layout{"lib/": "", "web/wp/wp-config.php": "<?php\nif (!defined('WP_CONTENT_DIR')) define('WP_CONTENT_DIR', 'TOP/lib');"}, "lib", "lib", other},
		"named in a comment": {
			layout{"lib/": "", "web/wp/wp-content/": "", "web/wp/wp-config.php": "<?php\n// define('WP_CONTENT_DIR', 'TOP/lib');"}, "lib", "web/wp/wp-content", 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			top, _ := filepath.EvalSymlinks(t.TempDir())
			for file, content := range c.files {
				path := top + "/" + file
				err := os.MkdirAll(filepath.Dir(path), 0o755)
				if target, isLink := strings.CutPrefix(content, "->"); isLink {
					err = os.Symlink(target, path)
				} else if !strings.HasSuffix(file, "/") {
					err = os.WriteFile(path, []byte(strings.ReplaceAll(content, "TOP", top)), 0o644)
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			if err := os.Lchown(filepath.Join(top, c.given), other, other); err != nil {
				t.Fatal(err)
			}
			owner := ownerOf(&sites.Site{Path: top + "/web/wp"})
			if owner.UID != c.uid || owner.Folder != filepath.Join(top, c.folder) {
				t.Errorf("%d, by %s; want %d, by %s", owner.UID, owner.Folder, c.uid, c.folder)
			}
		})
	}
}
