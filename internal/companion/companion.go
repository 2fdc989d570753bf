// Package companion has the pool's optional must-use plugin, and puts it in a site.
package companion

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// FileName is the plugin's name in a site's folder of must-use plugins.
const FileName = "queuety-pool-companion.php"

// signature is the line by which any version of the plugin is known.
const signature = " * Plugin Name: queuety-pool companion"

//go:embed plugin
var parts embed.FS

// Source is the plugin as one file: its header, each class, and the code that starts them.
var Source = sync.OnceValue(func() string {
	const endOfPreamble = "\nnamespace QueuetyPoolCompanion;\n"
	// Embedded files cannot fail to be read.
	source, _ := parts.ReadFile("plugin/header.php")
	classes, _ := fs.Glob(parts, "plugin/[A-Z]*.php")
	for _, name := range append(classes, "plugin/start.php") {
		part, _ := parts.ReadFile(name)
		_, code, _ := bytes.Cut(part, []byte(endOfPreamble))
		source = append(source, code...)
	}
	return string(source)
})

// State is what a site has under the plugin's name.
type State int

// A plugin is Outdated if it differs from this program's in any way. Foreign is a file that is not the plugin.
const (
	Missing State = iota
	Current
	Outdated
	Foreign
)

// Folder is a site's folder of must-use plugins, which need not exist.
type Folder string

// File is the plugin's path.
func (f Folder) File() string { return filepath.Join(string(f), FileName) }

// State says whether the plugin is installed and current.
func (f Folder) State() (State, error) { return stateOf(f.File()) }

func stateOf(path string) (State, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return Missing, nil
	} else if err != nil {
		return Missing, err
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return Foreign, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return Missing, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, int64(len(Source()))+1))
	switch {
	case err != nil:
		return Missing, err
	case string(text) == Source():
		return Current, nil
	case strings.Contains(strings.ReplaceAll(string(text), "\r", ""), "\n"+signature+"\n"):
		return Outdated, nil
	}
	return Foreign, nil
}

// Install makes the plugin current, and returns the state that it was in.
func (f Folder) Install() (was State, err error) {
	was, err = f.State()
	switch {
	case err != nil || was == Current:
	case was == Foreign:
		return was, fmt.Errorf("%s is not the companion, so it is left as it is; move it away first", f.File())
	case f.otherCopy() != "":
		return was, fmt.Errorf("%s is a copy of the companion, and a site cannot load two; delete it first", f.otherCopy())
	default:
		err = f.write()
	}
	if err != nil {
		return was, fmt.Errorf("install the companion in %s: %w%s", f, err, adviceOn(err))
	}
	return was, nil
}

// Remove deletes the plugin if it is there, and returns the state that it was in.
func (f Folder) Remove() (was State, err error) {
	was, err = f.State()
	switch {
	case err != nil || was == Missing:
	case was == Foreign:
		return was, fmt.Errorf("%s is not the companion, so it is left as it is", f.File())
	default:
		err = os.Remove(f.File())
	}
	if err != nil {
		return was, fmt.Errorf("remove the companion: %w%s", err, adviceOn(err))
	}
	return was, nil
}

func adviceOn(err error) string {
	if errors.Is(err, fs.ErrPermission) {
		return "; run this as a user who may write there, or as root with --os-user naming that user"
	}
	return ""
}

// otherCopy is the path of the plugin under another name, or "".
func (f Folder) otherCopy() string {
	entries, _ := os.ReadDir(string(f))
	for _, entry := range entries {
		if name := entry.Name(); name != FileName && filepath.Ext(name) == ".php" {
			path := filepath.Join(string(f), name)
			if state, _ := stateOf(path); state == Current || state == Outdated {
				return path
			}
		}
	}
	return ""
}

// write lets no request load half a file. The web server may be another user, so the modes ignore the umask.
func (f Folder) write() error {
	if err := makeFolder(string(f)); err != nil {
		return err
	}
	draft, err := os.CreateTemp(string(f), ".queuety-pool-companion-") // WordPress loads only what ends in .php
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.WriteString(Source())
	if err := errors.Join(err, draft.Chmod(0o644), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), f.File())
}

func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o755); err != nil {
		return err
	}
	return os.Chmod(path, 0o755)
}
