package jobs

import (
	"strings"
)

// MaxErrorText is the most bytes of an error that are stored; the column holds 65,535.
const MaxErrorText = 60_000

const cutMark = " [cut: too long]"

// CleanText returns valid UTF-8 of at most limit bytes, and marks a cut.
func CleanText(text string, limit int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(cutMark)], "") + cutMark
}
