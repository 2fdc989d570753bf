package systemd

import (
	"regexp"
	"strings"
)

// An EnvironmentFile is not what libraries for .env files read: it expands no $, and a # within a line is text.
var (
	assignment     = regexp.MustCompile(`(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(?:'([^']*)'|"((?:[^"\\]|\\(?s:.))*)"|((?:[^\\\r\n]|\\(?s:.))*))`)
	escapedInQuote = regexp.MustCompile("\\\\(?:\n|([\"\\\\`$]))")
	escapedBare    = regexp.MustCompile(`\\(?:\n|(.))`)
)

func parseEnvironment(text string) map[string]string {
	variables := map[string]string{}
	for _, match := range assignment.FindAllStringSubmatch(text, -1) {
		name, inSingle, inDouble, bare := match[1], match[2], match[3], strings.TrimSpace(match[4])
		variables[name] = inSingle + escapedInQuote.ReplaceAllString(inDouble, "$1") + escapedBare.ReplaceAllString(bare, "$1")
	}
	return variables
}

// EnvironmentLine is the line of a unit that sets the variable.
func EnvironmentLine(name, value string) string {
	pair := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`, "\r", `\r`).Replace(name + "=" + value)
	if strings.ContainsAny(pair, " \t'\\") {
		pair = `"` + pair + `"`
	}
	return "Environment=" + pair
}
