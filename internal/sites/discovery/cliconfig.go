package discovery

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// cliConfig is what WP-CLI's configuration files say of the site.
type cliConfig struct {
	path, pathFile          string // the root, and the file that names it
	url, user               string
	skipPlugins, skipThemes sites.Skip

	// malformed has the keys whose values could not be read. They matter unless something outranks them.
	malformed map[string]error

	files      []string
	unfollowed []string
}

const needsWPCLI = "it is written for WP-CLI, which is not loaded; put what jobs need of it in a must-use plugin"

// unfollowedKeys change what `wp queuety work` does. Each has the reason why the pool goes without it.
var unfollowedKeys = map[string]string{
	"require":      needsWPCLI,
	"exec":         needsWPCLI,
	"context":      "jobs never run as an admin page; give --user for an administrator's rights",
	"ssh":          "jobs run on this machine",
	"http":         "jobs run on this machine",
	"locale":       "jobs run in the site's language",
	"assume-https": "give an https --url",
	"queuety work": "give the pool its own flags",
}

// readCLIConfig reads the user's file, and over it the project's.
func readCLIConfig(workDir string) (config cliConfig, err error) {
	config.malformed = map[string]error{}
	userFile := absolute(workDir, cmp.Or(os.Getenv("WP_CLI_CONFIG_PATH"), os.Getenv("HOME")+"/.wp-cli/config.yml"))
	for _, file := range []string{userFile, projectFile(workDir)} {
		if !isFile(file) {
			continue
		}
		if err := config.merge(file, nil); err != nil {
			return cliConfig{}, err
		}
	}
	return config, nil
}

// projectFile is the nearest one upward, short of a WordPress that this one is installed inside.
func projectFile(workDir string) string {
	for _, start := range spellings(workDir) {
		wordPresses := 0
		for dir := range upward(start) {
			if IsWordPress(dir) {
				wordPresses++
			}
			if wordPresses > 1 {
				break
			}
			for _, name := range []string{"wp-cli.local.yml", "wp-cli.yml"} {
				if file := filepath.Join(dir, name); isFile(file) {
					return file
				}
			}
		}
	}
	return ""
}

// mostInherited is how long a chain of files may be, which also ends a circle of them.
const mostInherited = 16

// merge applies what the file inherits, and then the file. heirs is the files that led to it.
func (c *cliConfig) merge(file string, heirs []string) error {
	if len(heirs) > mostInherited {
		return fmt.Errorf("%s inherits from itself, or from more than %d files", heirs[0], mostInherited)
	}
	entries, err := readEntries(file)
	if errors.Is(err, fs.ErrPermission) {
		c.unfollowed = append(c.unfollowed, fmt.Sprintf("%s is passed over, as by WP-CLI, since this user may not read it", file))
		return nil
	}
	if err != nil {
		return err
	}
	var meta struct{ Inherit string }
	for _, entry := range entries {
		if entry.key != "_" {
			continue
		}
		if err := entry.decode(&meta); err != nil {
			return fmt.Errorf("%s, line %d: want `inherit: FILE` under _", file, entry.line)
		}
	}
	if inherited := besideFile(file, meta.Inherit); isFile(inherited) {
		if err := c.merge(inherited, append(heirs, file)); err != nil {
			return err
		}
	} else if inherited != "" {
		c.unfollowed = append(c.unfollowed, fmt.Sprintf("%s inherits from %s, which is not a file", file, inherited))
	}
	for _, entry := range entries {
		delete(c.malformed, entry.key)
		if err := c.apply(file, entry); err != nil {
			c.malformed[entry.key] = fmt.Errorf("%s, line %d: %s: %w", file, entry.line, entry.key, err)
		}
	}
	c.files = append(c.files, file)
	return nil
}

// yieldTo drops what the settings outrank, and returns an error if any of the rest is malformed.
// An empty flag outranks too, which is the way to go without what a file says.
func (c *cliConfig) yieldTo(s *settings.Settings) error {
	for key, value := range map[string]*string{"path": &c.path, "url": &c.url, "user": &c.user} {
		if s.Given(settings.Name(strings.ToUpper(key))) {
			*value = ""
			delete(c.malformed, key)
		}
	}
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(c.malformed)) {
		errs = append(errs, c.malformed[key])
	}
	return cmp.Or(errs...)
}

func (c *cliConfig) apply(file string, entry entry) (err error) {
	switch entry.key {
	case "path":
		c.path, err = entry.text()
		c.path, c.pathFile = besideFile(file, c.path), file
	case "url":
		c.url, err = entry.text()
	case "user":
		c.user, err = entry.text()
	case "skip-plugins":
		c.skipPlugins, err = skipOf(entry)
	case "skip-themes":
		c.skipThemes, err = skipOf(entry)
	default:
		if why := unfollowedKeys[entry.key]; why != "" && !isWPCLIDefault(entry) {
			c.unfollowed = append(c.unfollowed, fmt.Sprintf("%s in %s is not followed: %s", entry.key, file, why))
		}
	}
	return err
}

func isWPCLIDefault(entry entry) bool {
	text, err := entry.text()
	return err == nil && slices.Contains([]string{"", "false", "cli", "auto"}, text)
}

// skipOf reads true, false, a list, or names between commas.
func skipOf(entry entry) (skip sites.Skip, err error) {
	if entry.decode(&skip.All) == nil || entry.decode(&skip.Names) == nil {
		return skip, nil
	}
	text, err := entry.text()
	for name := range strings.SplitSeq(text, ",") {
		skip.Names = append(skip.Names, strings.TrimSpace(name))
	}
	return skip, err
}

// besideFile makes absolute a path that a file gives, since it counts from that file.
func besideFile(file, path string) string {
	if path == "" {
		return ""
	}
	return absolute(filepath.Dir(file), path)
}
