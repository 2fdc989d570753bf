package report

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// This file reads a payload as a person would, whatever JSON has escaped in it.

// jsonString also matches one whose end has been cut off.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\u[[:xdigit:]]{4}|\\[^u])*"?`)

// Unescaped writes each string of some JSON with no more escapes than it needs. All else stays as it is.
func Unescaped(payload string) string {
	return jsonString.ReplaceAllStringFunc(payload, func(quoted string) string {
		var text string
		switch {
		case !strings.Contains(quoted, `\`):
			return quoted
		case json.Unmarshal([]byte(quoted), &text) == nil:
			return Quote(unescapedWithin(text))
		case json.Unmarshal([]byte(quoted+`"`), &text) == nil:
			return strings.TrimSuffix(Quote(text), `"`)
		}
		return quoted
	})
}

// unescapedWithin is for a string that may itself be JSON.
func unescapedWithin(text string) string {
	if json.Valid([]byte(text)) {
		return Unescaped(text)
	}
	return text
}

// Quote writes a string as JSON, for people.
func Quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text)
	return strings.TrimSuffix(quoted.String(), "\n")
}

// listedPayload is the most characters of one that a list has. An escape takes up to twelve for one.
const listedPayload, readPayload = 200, 12 * 200

// Brief is the start of a payload, for a list.
func Brief(payload string) string {
	payload = strings.ToValidUTF8(payload, "\uFFFD")
	readable := Unescaped(fmt.Sprintf("%.*s", readPayload, payload))
	if brief := fmt.Sprintf("%.*s", listedPayload, readable); brief != readable {
		return brief + "…"
	}
	return readable
}

// CheckSearch refuses a text that a Filter cannot have as its Payload.
func CheckSearch(text string) error {
	const longest = 200
	if !utf8.ValidString(text) || utf8.RuneCountInString(text) > longest {
		return fmt.Errorf("want UTF-8 of at most %d characters", longest)
	}
	return nil
}

var plainWord = regexp.MustCompile(`[A-Za-z0-9]+`)

// addPayload narrows it to the payloads that have the text, in any letter case and however it is escaped.
func (w *Where) addPayload(column, text string) {
	column = AnyText(column) + " COLLATE utf8mb4_general_ci"
	// No encoder escapes these words, and to look for one is much quicker than the pattern.
	if words := plainWord.FindAllString(text, -1); len(words) > 0 {
		w.Add("LOCATE(?, "+column+") > 0", slices.MaxFunc(words, func(a, b string) int { return len(a) - len(b) }))
	}
	w.Add(column+" REGEXP ?", patternFor(text))
}

// escapesTail is how a text begins that could be found inside an escape.
var escapesTail = regexp.MustCompile(`^(?i)(u|[0-9a-f])[0-9a-f]{0,3}`)

// patternFor is for both servers' kinds of regular expression. JSON within JSON has more backslashes.
// MySQL gives up on a payload after some 300,000 choices, so the pattern makes each as late as it can.
func patternFor(text string) string {
	tail := escapesTail.FindString(text)
	pattern := "(?i)" + tail
	// So 2019 does not find \u2019.
	for after := len(tail) - 1; tail != "" && after <= len(tail)+3; after++ {
		pattern += `(?<!\\u` + strings.Repeat(".", after) + `)`
	}
	for _, r := range text[len(tail):] {
		plain := fmt.Sprintf(`\x{%x}`, r)
		if isNeverEscaped := r == ' ' || plainWord.MatchString(string(r)); isNeverEscaped {
			pattern += plain
		} else {
			pattern += `(?:` + plain + `|\\+(?:` + strings.Join(escapesOf(r), "|") + `))`
		}
	}
	return pattern
}

// escapesOf is what may follow a backslash for the character, in either case.
func escapesOf(r rune) (escapes []string) {
	for _, spelling := range slices.Compact([]rune{unicode.ToLower(r), r, unicode.ToUpper(r)}) {
		var units []string
		for _, unit := range utf16.Encode([]rune{spelling}) {
			units = append(units, fmt.Sprintf("u%04x", unit))
		}
		escapes = append(escapes, strings.Join(units, `\\+`))
	}
	if short := map[rune]string{'"': `"`, '/': "/", '\n': "n", '\t': "t", '\\': `\\`}[r]; short != "" {
		escapes = append(escapes, short)
	}
	return escapes
}

// HasInPayload is Filter.Payload for one that is in hand, and readable.
func (f Filter) HasInPayload(readable string) bool {
	payload, text := strings.ToLower(readable), strings.ToLower(f.Payload)
	quoted := Quote(text)
	return strings.Contains(payload, text) || strings.Contains(payload, quoted[1:len(quoted)-1])
}
