package discovery

import (
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/queuety-pool/queuety-pool/internal/linux/account"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// This file finds out whose a site is. It runs no PHP, since that would run the site's code as root.

// Owner is the user whose site it is, and the folder that shows it.
type Owner struct {
	account.User
	Folder string
	// isByGroup says that root owns the folder, and lets the user's group write to it.
	isByGroup bool
}

// Claim says what makes it the user's site, as the predicate of a sentence.
func (o *Owner) Claim() string {
	if o.isByGroup {
		return "has the group that writes to " + o.Folder
	}
	return "owns " + o.Folder
}

// ownerOf returns nil without a WordPress.
func ownerOf(site *sites.Site) *Owner {
	if site == nil || site.Path == "" {
		return nil
	}
	return ownerByContent(site, contentFolder(site))
}

func ownerByContent(site *sites.Site, content string) *Owner {
	// Root often owns the code, and leaves only the uploads to the web server. And whoever owns
	// a link can point it at one of root's folders, which must not make their code root's.
	owners := []*Owner{folderOwner(content, os.Stat), folderOwner(content+"/uploads", os.Stat), folderOwner(content, os.Lstat)}
	for _, owner := range append(owners, groupWriter(content+"/uploads"), groupWriter(content)) {
		if owner != nil && !owner.IsRoot() {
			return owner
		}
	}
	if isFolder(content) {
		return folderOwner(content, os.Stat)
	}
	return folderOwner(site.Path, os.Stat)
}

func folderOwner(folder string, stat func(string) (os.FileInfo, error)) *Owner {
	info, err := stat(folder)
	if err != nil {
		return nil
	}
	ids := info.Sys().(*syscall.Stat_t)
	return &Owner{User: account.WithID(int(ids.Uid), int(ids.Gid)), Folder: folder}
}

// groupWriter is the user who has the name of a group that may write to the folder, as www-data does where root owns the files.
func groupWriter(folder string) *Owner {
	const groupMayWrite = 0o020
	info, err := os.Stat(folder)
	if err != nil || info.Mode()&groupMayWrite == 0 {
		return nil
	}
	user, exists := account.OfGroup(int(info.Sys().(*syscall.Stat_t).Gid))
	if !exists {
		return nil
	}
	return &Owner{User: user, Folder: folder, isByGroup: true}
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// contentFolder is WP_CONTENT_DIR, as far as the site's files show it.
func contentFolder(site *sites.Site) string {
	if named := contentNamedIn(configFile(site), site.Path); isFolder(named) {
		return named
	}
	return usualContentFolder(site)
}

// usualContentFolder is that as far as their names show it.
func usualContentFolder(site *sites.Site) string {
	// A WordPress that Composer installs has a directory of its own, with a wp-content that is not used.
	if above := filepath.Dir(site.Path); filepath.Dir(configFile(site)) == above {
		for _, name := range []string{"app", "content", "wp-content"} {
			if isFolder(filepath.Join(above, name, "plugins")) {
				return filepath.Join(above, name)
			}
		}
	}
	return filepath.Join(site.Path, "wp-content")
}

// ConfigFileAt is the wp-config.php of the WordPress at root, or "".
func ConfigFileAt(root string) string { return configFile(&sites.Site{Path: root}) }

// configFile is the site's wp-config.php, or "".
func configFile(site *sites.Site) string {
	for _, file := range []string{site.Config, filepath.Join(site.Path, "wp-config.php"), filepath.Join(filepath.Dir(site.Path), "wp-config.php")} {
		if isFile(file) {
			return file
		}
	}
	return ""
}

// contentDefinition matches a line that defines WP_CONTENT_DIR as a fixed text, which may follow a directory.
var contentDefinition = regexp.MustCompile(
	`(?m)^[^#/*\n]*define\s*\(\s*['"]WP_CONTENT_DIR['"]\s*,\s*(?:(__DIR__|dirname\s*\(\s*__FILE__\s*\)|ABSPATH)\s*\.\s*)?['"]([^'"$]+)['"]\s*\)`)

const largestConfig = 1 << 20

// contentNamedIn returns the folder that a wp-config.php names, or "".
func contentNamedIn(config, root string) string {
	code, _ := ReadText(config, largestConfig)
	match := contentDefinition.FindStringSubmatch(code)
	if match == nil {
		return ""
	}
	switch base, path := match[1], match[2]; base {
	case "":
		return absolute(root, path)
	case "ABSPATH":
		return absolute(root, "./"+path)
	default:
		resolved, _ := filepath.EvalSymlinks(config) // as PHP does for __DIR__
		return absolute(filepath.Dir(resolved), "./"+path)
	}
}
