package discovery

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

// Found is the outcome of looking for a site.
type Found struct {
	Site *sites.Site // nil if there is none
	// Files is WP-CLI's configuration files that were read, the one that outranks the others last.
	Files []string
	// Warnings is what WP-CLI would follow and the pool does not.
	Warnings []string
}

// FindSite looks for the site as WP-CLI does: in the settings, then in its configuration files, and
// then from the working directory upward.
func FindSite(s *settings.Settings) (found Found, err error) {
	workDir, _ := os.Getwd() // a directory that has been deleted holds no site
	switch {
	case s.Bootstrap != "":
		found.Site, err = bootstrapSite(s)
	case hasNoSite(s, workDir):
		found.Warnings = passedOver(workDir)
	default:
		found, err = findWordPress(s, workDir)
	}
	if err != nil {
		return Found{}, err
	}
	if found.Site == nil {
		for _, setting := range []settings.Name{settings.URL, settings.User} {
			if s.Values[setting].Text != "" {
				return Found{}, settings.Errorf("%s needs a site: run this in a WordPress directory, or give --path", s.Cite(setting))
			}
		}
		return found, nil
	}
	interpreter, err := exec.LookPath(s.PHP)
	if err != nil {
		return Found{}, settings.Errorf("the site needs PHP, and %q cannot be run; install php-cli and php-mysql, or give --php", s.PHP)
	}
	found.Site.PHP, _ = filepath.Abs(interpreter)
	found.Site.URL, found.Site.GuardsCron = s.URL, slices.ContainsFunc(s.Sources.Sources, sources.NeedsWordPress) && found.Site.Path != ""
	found.Site.User = s.User
	return found, nil
}

func bootstrapSite(s *settings.Settings) (*sites.Site, error) {
	file, _ := filepath.Abs(s.Bootstrap)
	if !isFile(file) {
		return nil, settings.Errorf("%s: %s is not a file", s.Cite(settings.Bootstrap), s.Bootstrap)
	}
	return &sites.Site{Bootstrap: file}, nil
}

// hasNoSite reports whether this is a pool on a DSN, outside any WordPress. Such a pool may have no
// PHP, and a file that happens to lie in its project or its home must not give it a site.
func hasNoSite(s *settings.Settings, workDir string) bool {
	hasDSN := s.DSN != "" || s.DSNFile != ""
	return hasDSN && s.Path == "" && !insideWordPress(workDir)
}

func passedOver(workDir string) (warnings []string) {
	config, _ := readCLIConfig(workDir) // nor must a broken file stop it
	if root := cmp.Or(config.path, findRoot(workDir)); root != "" && IsWordPress(root) {
		warnings = append(warnings, fmt.Sprintf("WP-CLI would load the site at %s; beside a DSN, give --path for that, or its PHP jobs fail", root))
	}
	return warnings
}

func findWordPress(s *settings.Settings, workDir string) (Found, error) {
	config, err := readCLIConfig(workDir)
	if err == nil {
		err = config.yieldTo(s)
	}
	if err != nil {
		return Found{}, settings.Errorf("%w", err)
	}
	// A file often has the path that the site has in a container, or on another machine.
	namesNoSite := config.path != "" && !IsWordPress(config.path)
	if namesNoSite && insideWordPress(workDir) {
		config.unfollowed = append(config.unfollowed, fmt.Sprintf("path in %s is not followed: %s has no wp-load.php", config.pathFile, config.path))
		config.path = ""
	}
	root, err := chooseRoot(s, config, workDir)
	if root == "" {
		return Found{}, err
	}
	site := &sites.Site{
		Path: root, Dir: throughLinksOf(root, workDir),
		FileURL: config.url, FileUser: config.user, SkipPlugins: config.skipPlugins, SkipThemes: config.skipThemes,
	}
	found := Found{Site: site, Files: config.files, Warnings: config.unfollowed}
	if given := strings.TrimSpace(os.Getenv("WP_CONFIG_PATH")); isFile(given) {
		site.Config = absolute(workDir, given)
	} else if given != "" {
		found.Warnings = append(found.Warnings, fmt.Sprintf("WP_CONFIG_PATH is ignored, as by WP-CLI, since %s is not a file", given))
	}
	return found, nil
}

func chooseRoot(s *settings.Settings, config cliConfig, workDir string) (string, error) {
	root, namedBy := config.path, "path in "+config.pathFile
	if s.Path != "" {
		root, namedBy = absolute(workDir, s.Path), s.Cite(settings.Path)
	}
	switch {
	case root == "":
		return findRoot(workDir), nil
	case !IsWordPress(root):
		return "", settings.Errorf("%s: %s is not a WordPress root, as it has no wp-load.php", namedBy, root)
	}
	return root, nil
}
