// Package printable escapes what a terminal would obey, so that users' text stays text.
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Text escapes every control character.
func Text(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// JSON escapes the controls that JSON may leave as they are, and a terminal would obey.
// The text decodes to the same values.
func JSON(text string) string {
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
