//go:build wordpress || host

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// everydayCalls is the work of everyday.php.
func everydayCalls(pictureURL string) []string {
	return []string{"save_posts()", `sideload('` + pictureURL + `')`, "send_mail()", "build_urls()", "write_files()", "save_as_a_visitor()"}
}

// surroundings is what a job has written of its process.
func (s *site) surroundings() (pairs map[string]string) {
	s.Helper()
	s.must(json.Unmarshal([]byte(s.withoutAccidents(s.read("surroundings"))), &pairs))
	return pairs
}

func (s *site) rowsAndFiles() []string { return slices.Concat(s.wordPressRows(), s.files()) }

// changesSince is the rows and files that have gone, and those that are new.
func (s *site) changesSince(before []string) (changes []string) {
	after := s.rowsAndFiles()
	for _, gone := range missingFrom(after, before) {
		changes = append(changes, "no more: "+gone)
	}
	return append(changes, missingFrom(before, after)...)
}

// accidents is times, the random part of a mail's id, and the lengths in serialised PHP, which follow that of the site's directory.
var accidents = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|\b\d{10}(\.\d+)?\b|\bs:\d+:|(?m)^Date: .*|^Message-ID: <\w+`)

// withoutAccidents leaves out what differs between any two runs.
func (s *site) withoutAccidents(text string) string {
	return accidents.ReplaceAllString(strings.ReplaceAll(text, s.dir, "SITE"), "…")
}

var cronEvent = regexp.MustCompile(`"\w+";a:\d+:\{s:32:"\w+"`)

// wordPressRows is every row outside the queue's own tables.
func (s *site) wordPressRows() (rows []string) {
	tables := s.query("SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name NOT LIKE '%queuety%'")
	for table := range strings.SplitSeq(tables, "; ") {
		columns := s.query("SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ? ORDER BY ordinal_position", table)
		// The pool boots the site more often, and so uses up other ids for options. It also makes more claims of actions.
		columns = strings.NewReplacer("option_id; ", "", "; claim_id", "", "; ", ", ").Replace(columns)
		for row := range strings.SplitSeq(s.query("SELECT CONCAT('\x1e', CONCAT_WS(' | ', "+columns+")) FROM "+table)+"; ", "\x1e") {
			if strings.HasPrefix(row, "cron | ") {
				// Events are grouped by their second, so only their hooks and arguments can be compared.
				row = fmt.Sprint("cron ", slices.Sorted(slices.Values(cronEvent.FindAllString(row, -1))))
			}
			rows = append(rows, table+" "+s.withoutAccidents(row))
		}
	}
	return rows
}

var fileOfTheTest = regexp.MustCompile(`^(log\d+|pid-.*|surroundings)$`)

// files is every file of the site, with its mode and its text or digest.
func (s *site) files() (files []string) {
	s.must(fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || fileOfTheTest.MatchString(name) {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content := s.withoutAccidents(s.read(name))
		if !utf8.ValidString(content) || strings.HasSuffix(name, ".php") {
			content = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
		}
		files = append(files, fmt.Sprint(name, " ", info.Mode(), " ", content))
		return nil
	}))
	return files
}

// servePicture returns a URL on localhost, the one host that a test site may ask.
func servePicture(t *testing.T) string {
	picture := image.NewRGBA(image.Rect(0, 0, 600, 400))
	for i := range 600 * 400 {
		picture.Set(i%600, i/600, color.RGBA{R: uint8(i % 600), G: uint8(i / 600), A: 255})
	}
	pictures := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = png.Encode(w, picture) }))
	t.Cleanup(pictures.Close)
	return strings.Replace(pictures.URL, "127.0.0.1", "localhost", 1) + "/picture.png"
}
