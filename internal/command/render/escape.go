package render

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/queuety-pool/queuety-pool/internal/model"
)

// withinLines matches all but tabs and line ends, which are part of what a CSV cell may hold.
var withinLines = regexp.MustCompile(`[^\t\n]+\n?`)

// printableCell escapes what a terminal would obey, and keeps the text's lines and tabs.
func printableCell(text string) string {
	return withinLines.ReplaceAllStringFunc(text, func(part string) string {
		for _, end := range []string{"\r\n", "\n"} {
			if line, ended := strings.CutSuffix(part, end); ended {
				return model.Printable(line) + end
			}
		}
		return model.Printable(part)
	})
}

// PrintableJSON escapes the controls that JSON may leave as they are, and a terminal would obey.
// The text decodes to the same values.
func PrintableJSON(text string) string {
	if !strings.ContainsFunc(text, isBareControl) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if isBareControl(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func isBareControl(r rune) bool {
	return r >= unicode.MaxASCII && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}
