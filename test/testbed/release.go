package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ErrNoHistory says that the checkout does not have a release's commit, as a shallow clone or an archive does not.
var ErrNoHistory = errors.New("the commit is not in this checkout's history")

// Release is an earlier version of the project, built from git.
type Release struct {
	Binaries
	Commit, Source string
}

// Releases lists the commit of each release.
func Releases() ([]string, error) {
	list, err := os.ReadFile(filepath.Join(Root(), "testdata/releases"))
	return strings.Fields(string(list)), err
}

// BuildRelease unpacks and compiles a commit in dir.
func BuildRelease(dir, commit string) (release Release, err error) {
	if exec.Command("git", "-C", Root(), "cat-file", "-e", commit+"^{commit}").Run() != nil {
		return release, fmt.Errorf("release %s: %w", commit, ErrNoHistory)
	}
	release = Release{Commit: commit, Source: filepath.Join(dir, commit)}
	archive := release.Source + ".tar"
	for _, step := range [][]string{
		{"git", "-C", Root(), "archive", "--prefix=" + commit + "/", "--output=" + archive, commit},
		{"tar", "-C", dir, "-xf", archive},
	} {
		if output, err := exec.Command(step[0], step[1:]...).CombinedOutput(); err != nil {
			return release, fmt.Errorf("unpack release %s: %w\n%s", commit, err, output)
		}
	}
	release.Binaries, err = build(release.Source, filepath.Join(release.Source, "bin"), false)
	return release, err
}
