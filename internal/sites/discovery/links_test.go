package discovery

import (
	"errors"
	"os"
	"testing"
)

func TestAServiceRunsBehindTheLinkToTheLiveRelease(t *testing.T) {
	top := t.TempDir()
	if err := errors.Join(os.MkdirAll(top+"/releases/1/web", 0o755), os.MkdirAll(top+"/releases/2/web", 0o755), os.Symlink("releases/2", top+"/current")); err != nil {
		t.Fatal(err)
	}
	for workDir, want := range map[string]string{"/releases/2": "/current", "/releases/2/web": "/current/web", "/releases/1/web": "/releases/1/web"} {
		t.Chdir(top + workDir)
		if dir, _ := ServiceDir(""); dir != top+want {
			t.Errorf("from %s: got %s, want %s", workDir, dir, top+want)
		}
	}
}
