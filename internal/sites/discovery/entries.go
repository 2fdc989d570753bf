package discovery

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// entry is one top-level key of a WP-CLI file, with the lines below it.
//
// Such a file is seldom valid YAML as a whole: an alias begins with @, which YAML reserves, and
// WP-CLI's own reader lets much else pass. So only the entries that matter here are parsed.
type entry struct {
	key    string
	line   int
	source []byte
}

const largestCLIConfig = 1 << 20

func readEntries(file string) ([]entry, error) {
	content, err := ReadText(file, largestCLIConfig)
	if err != nil {
		return nil, err
	}
	return entriesOf(content), nil
}

func entriesOf(content string) (entries []entry) {
	number, topIndent := 0, 0
	// To WP-CLI a tab indents as a space does.
	for line := range strings.Lines(strings.ReplaceAll(content, "\t", " ")) {
		number++
		text := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " "))
		saysNothing := text == "" || text == "---" || text[0] == '#'
		if saysNothing {
			continue
		}
		continuesEntry := len(entries) > 0 && (indent > topIndent || text[0] == '-' || text[0] == ']' || text[0] == '}')
		if !continuesEntry {
			key, _, _ := strings.Cut(text, ":")
			entries, topIndent = append(entries, entry{key: strings.Trim(key, `"' `), line: number}), indent
		}
		last := &entries[len(entries)-1]
		last.source = append(last.source, line...)
	}
	return entries
}

// decode reads the entry's value.
func (e entry) decode(into any) error {
	var document map[string]yaml.Node
	if err := yaml.Unmarshal(e.source, &document); err != nil {
		return err
	}
	value := document[e.key]
	return value.Decode(into)
}

// text reads a value that is one piece of text, or a number.
func (e entry) text() (text string, err error) {
	if e.decode(&text) != nil {
		return "", errors.New("want one value, after the colon and a space, and the next key indented as this one is")
	}
	return strings.TrimSpace(text), nil
}

// ReadText reads a file that a person has written.
func ReadText(name string, limit int) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if err == nil && len(content) > limit {
		err = fmt.Errorf("%s is longer than %d bytes", name, limit)
	}
	return string(content), err
}
