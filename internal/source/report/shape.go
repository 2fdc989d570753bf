package report

import (
	"fmt"
	"strings"
)

// headlineOf is the start of an error. Of one that quotes a web page it is the text without the markup, which is the same for all.
func headlineOf(errorText string) string {
	const markup = `(?is)([[:space:]]*(<style.*?</style>|<script.*?</script>|<[^>]*>?)[[:space:]]*)+`
	return `LEFT(IF(LEFT(` + errorText + `, 200) REGEXP '(?i)<(!doctype|html)', REGEXP_REPLACE(LEFT(` + errorText + `, 4000), '` + markup + `', ' '), ` + errorText + `), 200)`
}

// shapeOf is the first line of a headline with each changingWord made a #, so that "order 7 not found" and "order 9 not found" are one fault.
// It is never empty, and compares as jobs.Fold does, whatever the server's own collation.
func shapeOf(headline string) string {
	firstLine := `REGEXP_SUBSTR(` + headline + `, '[^[:space:]]([^\r\n]*[^[:space:]])?')`
	return `COALESCE(NULLIF(REGEXP_REPLACE(` + firstLine + `, '` + changingWord + `', '#'), ''), '(no message)') COLLATE utf8mb4_unicode_ci`
}

// changingWord matches a word with a digit in it, such as an id, unless it is plainly a code of some fault.
// Its words are ASCII, since a script without spaces would make one word of a whole sentence.
var changingWord = `(?<![A-Za-z0-9_-])(?=[A-Za-z_-]*[0-9])(?<!` + beforeCode() + `)(?!` + httpStatus + `)[A-Za-z0-9_-]+`

// httpStatus knows one by what follows it. "Not found" is left out, since that follows an id as often.
const httpStatus = `[45][0-9]{2} (response|status|error|Unauthorized|Forbidden|Bad Request|Bad Gateway|Too Many|Internal Server|Service |Gateway Time)`

// beforeCode lists what may lead up to a code, as in "status: 401". MariaDB looks behind only for alternatives of a fixed length each.
func beforeCode() string {
	const longestGap = len(`": "`)
	leads := []string{`HTTP/[0-9][.]`, `HTTP/[0-9] `, `HTTP/[0-9][.][0-9] `}
	for _, word := range []string{"HTTP", "status", "code", "error", "answered"} {
		for gap := 1; gap <= longestGap; gap++ {
			leads = append(leads, fmt.Sprintf(`%s[ :=("/]{%d}`, word, gap))
		}
	}
	return strings.Join(leads, "|")
}
