package php

import (
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// startUpSetting matches the lines of a .user.ini that a job can notice and that ini_set() cannot change. UserIni.php applies the others.
var startUpSetting = regexp.MustCompile(`(?m)^[ \t]*(short_open_tag|upload_max_filesize|post_max_size|max_input_vars|max_input_nesting_level|` +
	`arg_separator\.input|mail\.add_x_header|mail\.force_extra_parameters)[ \t]*=[ \t]*("[^"\n]*"|'[^'\n]*'|[\w.]+)`)

const largestUserIni = 1 << 20

// userIniOptions gives PHP those as it starts, in a pool that runs actions or events.
func userIniOptions(site sites.Site) (options []string) {
	if !site.GuardsCron {
		return nil
	}
	folders := []string{site.Path}
	above := filepath.Dir(site.Path)
	if _, err := os.Stat(filepath.Join(above, "index.php")); err == nil { // WordPress has a folder of its own in the document root
		folders = []string{above, site.Path}
	}
	for _, folder := range folders {
		file, err := os.Open(filepath.Join(folder, ".user.ini"))
		if err != nil { // most sites have none
			continue
		}
		text, _ := io.ReadAll(io.LimitReader(file, largestUserIni))
		_ = file.Close()
		for _, line := range startUpSetting.FindAllStringSubmatch(string(text), -1) {
			options = append(options, "-d", line[1]+"="+line[2])
		}
	}
	return options
}
