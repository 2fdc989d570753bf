// Package crontab reads the machine's crontabs.
package crontab

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
)

// Line is one job of a crontab.
type Line struct {
	// File is empty in a user's own crontab, which only the command crontab should change.
	File, User string
	Text       string
}

// Read returns the lines of the system's crontabs and, for root, of every user's. Anyone else sees only their own.
func Read() []Line {
	lines := ReadFiles("/")
	if me, err := user.Current(); err == nil && me.Uid != "0" {
		own, _ := exec.Command("crontab", "-l").Output() // there may be no crontab, or no cron
		lines = append(lines, parse(string(own), Line{User: me.Username})...)
	}
	return lines
}

// ReadFiles reads those that it may, under a directory that is laid out like /.
func ReadFiles(root string) (lines []Line) {
	for _, pattern := range []string{"etc/crontab", "etc/cron.d/*", "var/spool/cron/crontabs/*", "var/spool/cron/*"} {
		files, _ := filepath.Glob(filepath.Join(root, pattern))
		for _, file := range files {
			origin := Line{File: file}
			if strings.HasPrefix(pattern, "var/") {
				origin = Line{User: filepath.Base(file)}
			}
			text, _ := os.ReadFile(file)
			lines = append(lines, parse(string(text), origin)...)
		}
	}
	return lines
}

func parse(text string, origin Line) (lines []Line) {
	for text := range strings.Lines(text) {
		line, fields := origin, strings.Fields(text)
		timeFields := 5
		if len(fields) > 0 && strings.HasPrefix(fields[0], "@") {
			timeFields = 1
		}
		if len(fields) <= timeFields || strings.HasPrefix(fields[0], "#") {
			continue
		}
		if line.File != "" {
			line.User = fields[timeFields]
		}
		line.Text = strings.TrimSpace(text)
		lines = append(lines, line)
	}
	return lines
}
