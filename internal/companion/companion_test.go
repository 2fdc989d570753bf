package companion

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, step func() (State, error), want State) {
	t.Helper()
	if got, err := step(); got != want || err != nil {
		t.Fatalf("got state %d and error %v; want %d", got, err, want)
	}
}

func TestInstallUpgradeAndRemove(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	folder := Folder(filepath.Join(t.TempDir(), "content/mu-plugins"))
	expect(t, folder.Remove, Missing)
	expect(t, folder.Install, Missing)
	expect(t, folder.Install, Current)
	for path, want := range map[string]os.FileMode{string(folder): 0o755, folder.File(): 0o644} {
		if info, _ := os.Stat(path); info.Mode().Perm() != want {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
	for _, older := range []string{Source() + "// more", strings.ReplaceAll(Source(), "\n", "\r\n"), "<?php /*\n" + signature + "\n*/"} {
		write(t, folder.File(), older)
		expect(t, folder.Install, Outdated)
		expect(t, folder.State, Current)
	}
	expect(t, folder.Remove, Current)
	if left, _ := os.ReadDir(string(folder)); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestAnotherFileIsLeftAlone(t *testing.T) {
	folder := Folder(t.TempDir())
	write(t, folder.File(), "<?php // the site's own")
	for _, step := range []func() (State, error){folder.Install, folder.Remove} {
		if _, err := step(); err == nil || !strings.Contains(err.Error(), "is not the companion") {
			t.Errorf("got %v", err)
		}
		expect(t, folder.State, Foreign)
	}
}

func TestASecondCopyIsRefused(t *testing.T) {
	folder := Folder(t.TempDir())
	write(t, filepath.Join(string(folder), "00-companion.php"), Source())
	if _, err := folder.Install(); err == nil || !strings.Contains(err.Error(), "00-companion.php") {
		t.Errorf("got %v", err)
	}
	expect(t, folder.State, Missing)
}

func TestSourceHasEveryClass(t *testing.T) {
	files, _ := parts.ReadDir("plugin")
	const withoutClass = 2
	if got := strings.Count(Source(), "\nfinal class "); got != len(files)-withoutClass {
		t.Errorf("%d classes from %d files", got, len(files))
	}
}
