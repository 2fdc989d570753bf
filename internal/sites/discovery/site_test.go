package discovery

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/settings"
)

// layout is files by their names. A name that ends in a slash is a WordPress, and content that begins with -> is a link.
type layout map[string]string

// find looks for a site from a directory of the layout, and describes it with the layout's top as "/".
func find(t *testing.T, files layout, from string, variables ...string) string {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if strings.HasSuffix(name, "/") {
			name += "wp-load.php"
		}
		path := filepath.Join(top, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(content, "->"); isLink {
			err = os.Symlink(target, path)
		} else {
			err = os.WriteFile(path, []byte(strings.ReplaceAll(content, "TOP", top)), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(filepath.Join(top, from))
	given := map[string]string{"HOME": "TOP/home", "WP_CLI_CONFIG_PATH": "", "WP_CONFIG_PATH": "", "QUEUETY_PHP": "true"}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		given[name] = value
	}
	for name, value := range given {
		t.Setenv(name, strings.ReplaceAll(value, "TOP", top))
	}
	s, err := settings.Load(settings.Inputs{Getenv: func(name string) string { return strings.ReplaceAll(given[name], "TOP", top) }})
	if err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer(top+"/", "/", top, "/", `"`, "").Replace(describe(FindSite(s)))
}

func describe(found Found, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	text := []byte("no site")
	if found.Site != nil {
		found.Site.PHP = ""
		text, _ = json.Marshal(found.Site)
	}
	return strings.Join(append([]string{strings.TrimSuffix(strings.TrimPrefix(string(text), `{"php":"",`), "}")}, found.Warnings...), "; ")
}

func TestSiteIsFoundAsWPCLIFindsIt(t *testing.T) {
	const dsn = "QUEUETY_DSN=unused"
	for name, c := range map[string]struct {
		files     layout
		from      string
		variables []string
		want      string
	}{
		"nothing":        {want: "no site"},
		"upward":         {files: layout{"wp/": "", "wp/a/b": ""}, from: "wp/a", want: "path:/wp,dir:/wp/a"},
		"path of a file": {files: layout{"web/wp/": "", "wp-cli.yml": "path: web/wp", "config/x": ""}, from: "config", want: "path:/web/wp,dir:/config"},
		"the local file alone": {
			files: layout{"a/": "", "b/": "", "wp-cli.yml": "path: a\nuser: x", "wp-cli.local.yml": "path: b"}, want: "path:/b,dir:/",
		},
		"the project's file over the user's": {
			files: layout{"/": "", "home/.wp-cli/config.yml": "url: a.test\nuser: 1", "wp-cli.yml": "url: b.test"}, want: "path:/,file_url:b.test,dir:/,file_user:1",
		},
		"WP_CLI_CONFIG_PATH": {
			files:     layout{"etc/wp/": "", "etc/cli.yml": "path: wp", "home/.wp-cli/config.yml": "user: x"},
			variables: []string{"WP_CLI_CONFIG_PATH=TOP/etc/cli.yml"}, want: "path:/etc/wp,dir:/",
		},
		"inheritance": {
			files: layout{"base/wp/": "", "base/all.yml": "path: wp\nuser: a", "wp-cli.yml": "user: b\n_:\n  merge: true\n  inherit: base/all.yml"},
			want:  "path:/base/wp,dir:/,file_user:b",
		},
		"variables over the file": {
			files:     layout{"b/": "", "wp-cli.yml": "path: missing\nurl: a.test\nuser: a"},
			variables: []string{"QUEUETY_PATH=b", "QUEUETY_URL=b.test", "QUEUETY_USER=b"}, want: "path:/b,url:b.test,dir:/,user:b",
		},
		"not the file of a site that this one lies in": {
			files: layout{"/": "", "wp-cli.yml": "url: outer.test", "inner/": ""}, from: "inner", want: "path:/inner,dir:/inner",
		},
		"an index.php":            {files: layout{"wp/": "", "index.php": "<?php\nrequire __DIR__ . '/wp/wp-blog-header.php';"}, want: "path:/wp,dir:/"},
		"an older index.php":      {files: layout{"wp/": "", "index.php": "<?php\r\nrequire( dirname( __FILE__ ) . \"/wp/wp-blog-header.php\" );"}, want: "path:/wp,dir:/"},
		"a relative index.php":    {files: layout{"wp/": "", "web/index.php": "<?php require('../wp/wp-blog-header.php');"}, from: "web", want: "path:/wp,dir:/web"},
		"an index.php's comment":  {files: layout{"wp/": "", "index.php": "<?php\n// require 'wp/wp-blog-header.php';"}, want: "no site"},
		"from a link into a site": {files: layout{"wp/": "", "wp/a/b": "", "link": "->wp/a"}, from: "link", want: "path:/wp,dir:/link"},
		"a path that leaves a link": {
			files: layout{"core/": "", "releases/1/wp-cli.yml": "path: ../../core", "current": "->releases/1"}, from: "current", want: "path:/core,dir:/current",
		},
		"a bootstrap file reads no other": {files: layout{"boot.php": "", "wp-cli.yml": "user: ["}, variables: []string{"QUEUETY_BOOTSTRAP=boot.php"}, want: "bootstrap:/boot.php"},

		"a DSN inside a site": {files: layout{"/": "", "wp-cli.yml": "user: a"}, variables: []string{dsn}, want: "path:/,dir:/,file_user:a"},
		"a DSN beside a file's site": {
			files: layout{"wp/": "", "wp-cli.yml": "path: wp"}, variables: []string{dsn},
			want: "no site; WP-CLI would load the site at /wp; beside a DSN, give --path for that, or its PHP jobs fail",
		},
		"a DSN beside a broken file": {files: layout{"wp-cli.yml": "path: ["}, variables: []string{dsn}, want: "no site"},

		"keys that are not followed": {
			files: layout{"/": "", "wp-cli.yml": "context: auto\nssh: false\nqueuety work:\n  queue: mail\ncolor: true"},
			want:  "path:/,dir:/; queuety work in /wp-cli.yml is not followed: give the pool its own flags",
		},
		"a missing inheritance": {files: layout{"/": "", "wp-cli.yml": "_:\n  inherit: gone.yml"}, want: "path:/,dir:/; /wp-cli.yml inherits from /gone.yml, which is not a file"},
		"a missing WP_CONFIG_PATH": {
			files: layout{"/": ""}, variables: []string{"WP_CONFIG_PATH=gone"}, want: "path:/,dir:/; WP_CONFIG_PATH is ignored, as by WP-CLI, since gone is not a file",
		},
		"a path that is no WordPress": {
			files: layout{"wp-cli.yml": "path: gone"}, want: "error: path in /wp-cli.yml: /gone is not a WordPress root, as it has no wp-load.php",
		},
		"the same inside a site": {
			files: layout{"/": "", "wp-cli.yml": "path: gone"}, want: "path:/,dir:/; path in /wp-cli.yml is not followed: /gone has no wp-load.php",
		},
		"a malformed value that is outranked": {
			files:     layout{"/": "", "home/.wp-cli/config.yml": "user: [", "wp-cli.yml": "url: {{ x }}\nuser: a"},
			variables: []string{"QUEUETY_URL=b.test"}, want: "path:/,url:b.test,dir:/,file_user:a",
		},
		"a list for a URL": {
			files: layout{"/": "", "wp-cli.yml": "\nurl: [a, b]"},
			want:  "error: /wp-cli.yml, line 2: url: want one value, after the colon and a space, and the next key indented as this one is",
		},
		"a circle":        {files: layout{"wp-cli.yml": "_:\n  inherit: wp-cli.yml"}, want: "error: /wp-cli.yml inherits from itself, or from more than 16 files"},
		"a huge file":     {files: layout{"wp-cli.yml": strings.Repeat("#", 1<<20+1)}, want: "error: /wp-cli.yml is longer than 1048576 bytes"},
		"a user, no site": {variables: []string{"QUEUETY_USER=a"}, want: "error: the variable QUEUETY_USER needs a site: run this in a WordPress directory, or give --path"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := find(t, c.files, c.from, c.variables...); got != c.want {
				t.Errorf("\n got %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestSpellingsOfOneFileAgree(t *testing.T) {
	const want = "path:/web/wp,file_url:https://shop.test,dir:/,skip_plugins:{names:[a,b]}"
	for name, file := range map[string]string{
		"clean":     "path: web/wp\nurl: https://shop.test\nskip-plugins:\n  - a\n  - b\n",
		"Windows":   "\uFEFFpath: web/wp\r\n\r\nurl: https://shop.test\r\nskip-plugins:\r\n- a\r\n- b",
		"commented": "---\n# Shop\npath: web/wp/ # core\nurl: https://shop.test\nskip-plugins:\n# why\n  - a\n\n  - b\n...\n",
		"quoted":    "'path': \"./web/wp\"\n\"url\": ' https://shop.test '\nskip-plugins: ['a',\n  \"b\"\n]",
		"spaced":    "  path :   web/wp  \n  url:\thttps://shop.test\n  skip-plugins: a, b",
		"tabbed":    "path: TOP/web/wp\nurl: https://shop.test\nskip-plugins:\n\t- a\n\t- b",
		"repeated":  "path: old\npath: web/wp\nurl: https://shop.test\nuser: a\nuser:\nskip-plugins: a,b",
		"aliases":   "@live:\n  url: live.test\n  path: /srv\npath: web/wp\n@all:\n- @live\nurl: https://shop.test\nconfig create:\n  extra-php: |\n    url: *x\nskip-plugins: [a, b]",
	} {
		t.Run(name, func(t *testing.T) {
			if got := find(t, layout{"web/wp/": "", "wp-cli.yml": file}, ""); got != want {
				t.Errorf("\n got %s\nwant %s", got, want)
			}
		})
	}
}
