package discovery

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// Purpose is how much a command does, and so how much its user must be able to reach.
type Purpose int

// Each purpose needs all that the one before it does.
const (
	UsesDatabase Purpose = iota
	LoadsSite
	RunsJobs
)

// need is something that a command does with a file.
type need struct {
	action, path string
	access       uint32
}

func (n need) check() error {
	if err := unix.Access(n.path, n.access); err != nil {
		return fmt.Errorf("cannot %s %s: %w", n.action, n.path, err)
	}
	return nil
}

// needsOf lists those that the present user can meet. Another user is not to blame for the rest.
func needsOf(purpose Purpose, s *settings.Settings, site *sites.Site) []need {
	needs := []need{{"read SSL_CERT_FILE", os.Getenv("SSL_CERT_FILE"), unix.R_OK}}
	if purpose >= LoadsSite && site != nil {
		needs = append(needs, needsOfSite(site)...)
	}
	if purpose >= RunsJobs {
		needs = append(needs, needsOfJobs(s, site)...)
	}
	return slices.DeleteFunc(needs, func(n need) bool { return n.check() != nil })
}

func needsOfSite(site *sites.Site) []need {
	needs := []need{{"run PHP", site.PHP, unix.X_OK}}
	if site.Path == "" {
		return append(needs, need{"read the bootstrap file", site.Bootstrap, unix.R_OK})
	}
	return append(needs, need{"read", filepath.Join(site.Path, "wp-load.php"), unix.R_OK}, need{"read", configFile(site), unix.R_OK})
}

func needsOfJobs(s *settings.Settings, site *sites.Site) []need {
	child, _ := FindChild(s, site)
	handlers := FindHandlers(s, site)
	needs := []need{
		{"run the worker program", child, unix.X_OK},
		{"write to TMPDIR", os.TempDir(), unix.W_OK | unix.X_OK},
		{"enter the folder of handlers", handlers, unix.X_OK},
	}
	entries, _ := os.ReadDir(handlers)
	for _, entry := range entries {
		if path := filepath.Join(handlers, entry.Name()); isFile(path) {
			needs = append(needs, need{"run the handler", path, unix.X_OK})
		}
	}
	// PHP jobs run in the site's root if they cannot enter it. Others have no second place.
	if hasOtherHandlers := s.Handlers != "" || s.Child != ""; hasOtherHandlers {
		workDir, _ := os.Getwd()
		needs = append(needs, need{"enter the working directory", workDir, unix.X_OK})
	}
	return needs
}
