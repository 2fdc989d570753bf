package jobs

import (
	"fmt"
	"strings"
	"unicode/utf8"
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

// MaxQueueName is the most characters in the name of a queue.
const MaxQueueName = 64

// CheckName refuses the name of a handler, a queue or a group that its column cannot hold.
func CheckName(what, name string, limit int) error {
	if !utf8.ValidString(name) {
		return fmt.Errorf("the %s name is not UTF-8", what)
	}
	if length := utf8.RuneCountInString(name); length > limit {
		return fmt.Errorf("the %s name has %d characters; the limit is %d", what, length, limit)
	}
	return nil
}
