package discovery

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/settings"
)

// FindSite returns the site that the settings name or that the working directory is in, or nil.
func FindSite(s *settings.Settings) (*php.Site, error) {
	site := &php.Site{URL: s.URL}
	switch {
	case s.Bootstrap != "":
		if site.Bootstrap, _ = filepath.Abs(s.Bootstrap); !isFile(site.Bootstrap) {
			return nil, settings.Errorf("%s: %s is not a file", s.Cite("BOOTSTRAP"), s.Bootstrap)
		}
	case s.Path != "":
		if site.Path, _ = filepath.Abs(s.Path); !isWordPress(site.Path) {
			return nil, settings.Errorf("%s: %s is not a WordPress root, as it has no wp-load.php", s.Cite("PATH"), s.Path)
		}
	default:
		for site.Path, _ = os.Getwd(); !isWordPress(site.Path); site.Path = filepath.Dir(site.Path) {
			if site.Path != filepath.Dir(site.Path) {
				continue
			}
			if s.URL != "" {
				return nil, settings.Errorf("%s needs a site: run this in a WordPress directory, or give --path", s.Cite("URL"))
			}
			return nil, nil
		}
	}
	interpreter, err := exec.LookPath(s.PHP)
	if err != nil {
		return nil, settings.Errorf("the site needs PHP, and %q cannot be run; install php-cli and php-mysql, or give --php", s.PHP)
	}
	site.PHP, _ = filepath.Abs(interpreter)
	return site, nil
}

func isWordPress(dir string) bool { return isFile(filepath.Join(dir, "wp-load.php")) }

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

const childName = "queuety-child"

// FindChild returns the worker program, and checks that the pool has some handler to run.
func FindChild(s *settings.Settings, site *php.Site) (string, error) {
	if s.Handlers != "" {
		if info, err := os.Stat(s.Handlers); err != nil || !info.IsDir() {
			return "", settings.Errorf("%s: %s is not a directory", s.Cite("HANDLERS"), s.Handlers)
		}
	} else if site == nil && s.Child == "" {
		return "", settings.Errorf("no site and no handlers: run this in a WordPress directory, or give --path, --bootstrap, --handlers or --child")
	}
	self, _ := os.Executable()
	places := []string{filepath.Join(filepath.Dir(self), childName), childName}
	if s.Child != "" {
		places = []string{s.Child}
	}
	for _, place := range places {
		if path, err := exec.LookPath(place); err == nil {
			return filepath.Abs(path)
		}
	}
	if s.Child != "" {
		return "", settings.Errorf("%s: %s is not a program that can be run", s.Cite("CHILD"), s.Child)
	}
	return "", settings.Errorf("%s is neither beside queuety-pool nor on PATH; install it there, or give --child", childName)
}
