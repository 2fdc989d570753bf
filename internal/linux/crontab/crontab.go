// Package crontab reads the machine's crontabs.
package crontab

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
)

// Line is one job of a crontab.
type Line struct {
	// File is empty in a user's own crontab, which only the command crontab should change.
	File, User string
	// Schedule is all before the Script, which is for the shell.
	Schedule, Script string

	// variables is what the lines above it have set.
	variables map[string]string
}

// Read returns the lines of the system's crontabs and, for root, of every user's. Anyone else sees only their own.
func Read() []Line {
	lines := ReadFiles("/")
	if me, err := user.Current(); err == nil && me.Uid != "0" {
		own, _ := exec.Command("crontab", "-l").Output() // there may be no crontab, or no cron
		lines = append(lines, Parse(string(own), Line{User: me.Username})...)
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
			if origin.File != "" && leftover.MatchString(filepath.Base(file)) {
				continue
			}
			text, _ := os.ReadFile(file)
			lines = append(lines, Parse(string(text), origin)...)
		}
	}
	return lines
}

var (
	// leftover matches the files that every cron passes over.
	leftover   = regexp.MustCompile(`^[.#]|(~|\.dpkg-\w+|\.rpm(save|orig|new))$`)
	assignment = regexp.MustCompile(`^(\w+)\s*=\s*(.*)`)
	usersJob   = regexp.MustCompile(`^(?:@\w+|[^#]\S*(?:\s+\S+){4})()\s+(.+)`)
	systemsJob = regexp.MustCompile(`^(?:@\w+|[^#]\S*(?:\s+\S+){4})\s+(\S+)\s+(.+)`)
	// input matches what cron gives a command to read: all from the first % that has no backslash.
	input = regexp.MustCompile(`([^\\])%.*`)
)

// Parse reads a crontab, whose File or User the origin has.
func Parse(text string, origin Line) (lines []Line) {
	job := usersJob
	if origin.File != "" {
		job = systemsJob
	}
	variables := map[string]string{}
	for text := range strings.Lines(text) {
		line := origin
		text = strings.TrimSpace(text)
		if set := assignment.FindStringSubmatch(text); set != nil {
			variables[set[1]] = strings.Trim(set[2], `"'`)
		} else if fields := job.FindStringSubmatch(text); fields != nil {
			line.User, line.variables = cmp.Or(fields[1], line.User), maps.Clone(variables)
			line.Schedule = strings.TrimSpace(strings.TrimSuffix(text, fields[2]))
			line.Script = strings.ReplaceAll(input.ReplaceAllString(fields[2], "$1"), `\%`, "%")
			lines = append(lines, line)
		}
	}
	return lines
}
