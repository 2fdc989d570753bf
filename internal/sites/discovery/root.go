package discovery

import (
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// IsWordPress reports whether the folder is the root of one.
func IsWordPress(dir string) bool { return isFile(filepath.Join(dir, "wp-load.php")) }

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// absolute joins a relative path to a directory. It keeps their links, unless a ".." leads out of one.
func absolute(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = dir + "/" + path
	}
	cleaned := filepath.Clean(path)
	meant, err := filepath.EvalSymlinks(path)
	if reached, _ := filepath.EvalSymlinks(cleaned); err == nil && reached != meant {
		return meant
	}
	return cleaned
}

// upward yields a directory and each one above it.
func upward(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir != "" && yield(dir) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
	}
}

// spellings is the working directory as the shell has it, which keeps a deploy's link, and then as it
// really is, which is all that WP-CLI sees. Each may have directories above it that the other lacks.
func spellings(workDir string) []string {
	resolved, err := filepath.EvalSymlinks(workDir)
	behindLink := err == nil && workDir != "" && resolved != workDir
	if !behindLink {
		return []string{workDir}
	}
	return []string{workDir, resolved}
}

func insideWordPress(workDir string) bool {
	return slices.ContainsFunc(slices.Collect(upward(workDir)), IsWordPress)
}

// findRoot returns the nearest WordPress from the working directory upward, or "".
func findRoot(workDir string) string {
	for _, start := range spellings(workDir) {
		for dir := range upward(start) {
			if IsWordPress(dir) {
				return dir
			}
			if root := rootOfIndex(dir); root != "" {
				return root
			}
		}
	}
	return ""
}

// frontController matches the line by which an index.php loads a WordPress that has a directory of its own.
var frontController = regexp.MustCompile(
	`(?m)^\s*(?:<\?php\s+)?require(?:_once)?[\s(]*(__DIR__\s*\.|dirname\s*\(\s*__FILE__\s*\)\s*\.)?\s*['"]([^'"]*)/wp-blog-header\.php['"]`)

// rootOfIndex returns the WordPress that the directory's index.php loads, or "".
func rootOfIndex(dir string) string {
	code, _ := ReadText(filepath.Join(dir, "index.php"), largestConfig)
	match := frontController.FindStringSubmatch(code)
	if match == nil {
		return ""
	}
	root, followsOwnDirectory := match[2], len(match[1]) > 0
	if followsOwnDirectory {
		root = "./" + root
	}
	root = absolute(dir, root)
	if !IsWordPress(root) {
		return ""
	}
	return root
}

// throughLinksOf spells the working directory by way of a link in root, if it lies behind one. It then
// moves to each new release along with root.
func throughLinksOf(root, workDir string) string {
	resolved, err := filepath.EvalSymlinks(workDir)
	if err != nil || resolved != workDir {
		return workDir
	}
	for dir := range upward(root) {
		target, _ := filepath.EvalSymlinks(dir)
		if below, behind := strings.CutPrefix(workDir+"/", target+"/"); behind && target != "" {
			return filepath.Join(dir, below)
		}
	}
	return workDir
}
