package render

import (
	"regexp"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/operator/printable"
)

// withinLines matches all but tabs and line ends, which are part of what a CSV cell may hold.
var withinLines = regexp.MustCompile(`[^\t\n]+\n?`)

// printableCell escapes what a terminal would obey, and keeps the text's lines and tabs.
func printableCell(text string) string {
	return withinLines.ReplaceAllStringFunc(text, func(part string) string {
		for _, end := range []string{"\r\n", "\n"} {
			if line, ended := strings.CutSuffix(part, end); ended {
				return printable.Text(line) + end
			}
		}
		return printable.Text(part)
	})
}
