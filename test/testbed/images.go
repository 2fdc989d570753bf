package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Images builds container images with buildah in a folder of its own, and asks no registry. It needs root.
type Images struct{ storage []string }

// goStandIn takes the place of the official image for Go. It is only links into a /usr that the build mounts.
const goStandIn = `image=$(buildah from scratch)
root=$(buildah mount "$image")
mkdir "$root/tmp"
for dir in bin lib lib64; do ln -s "usr/$dir" "$root/$dir"; done
buildah config --env PATH=/go/root/bin:/usr/bin --env GOMODCACHE=/go/modules --env GOCACHE=/go/cache --env GOPROXY=off --env GOTOOLCHAIN=local "$image"
buildah commit --quiet "$image" "$1"
go mod download`

// NewImages keeps them in dir.
func NewImages(dir string) (Images, error) {
	images := Images{[]string{"--root=" + filepath.Join(dir, "images"), "--runroot=" + filepath.Join(dir, "run"), "--storage-driver=vfs"}}
	dockerfile, err := os.ReadFile(filepath.Join(Root(), "deploy/Dockerfile"))
	if err == nil {
		_, err = images.Shell(goStandIn, regexp.MustCompile(`golang:\S+`).FindString(string(dockerfile)))
	}
	return images, err
}

// Buildah makes a command that works on these images.
func (i Images) Buildah(words ...string) *exec.Cmd {
	return Command("buildah", slices.Concat(i.storage, words)...)
}

// Shell runs a script in the checkout, in which buildah works on these images. It returns what that prints.
func (i Images) Shell(script string, arguments ...string) (string, error) {
	define := `buildah() { command buildah ` + strings.Join(i.storage, " ") + ` "$@"; }` + "\n"
	cmd := exec.Command("sh", append([]string{"-euc", define + script, "sh"}, arguments...)...)
	cmd.Dir = Root()
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output)), nil
}

// BuildPool builds the deploy/Dockerfile of the source in that directory, as version v9.9.9.
func (i Images) BuildPool(source, base, tag string) error {
	_, err := i.Shell(`cd "$1" && buildah build --isolation=chroot --pull-never --format=docker --file=deploy/Dockerfile --tag="$3" \
		--build-arg=BASE="$2" --build-arg=VERSION=v9.9.9 --volume=/usr:/usr:ro --volume="$(go env GOROOT):/go/root:ro" \
		--volume="$(go env GOMODCACHE):/go/modules:ro" --volume="$(go env GOCACHE):/go/cache" .`, source, base, tag)
	return err
}
