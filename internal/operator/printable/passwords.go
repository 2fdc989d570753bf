package printable

import "regexp"

// Each of these has what comes before a password, the password, and what follows it.
var passwords = []*regexp.Regexp{
	regexp.MustCompile(`(\w:/+[^\s:/@]*:)(\S+)(@)`),
	regexp.MustCompile(`(?i)((?:mysql2?|mariadb):/+[^\s:/@]*:)([^\s@"]+)("|$)`), // a URL that has been cut short
	regexp.MustCompile(`(\w:)([^\s/]\S*)(@(?:tcp|unix)\()`),
	regexp.MustCompile(`(?i)(password=['"]?)([^\s&'"]+)()`),
}

// WithoutPasswords hides those that it knows by their form. It is for text that quotes what was typed in the wrong place.
func WithoutPasswords(text string) string {
	for _, form := range passwords {
		text = form.ReplaceAllStringFunc(text, func(match string) string {
			parts := form.FindStringSubmatch(match)
			if isExample := parts[2] == "password"; isExample {
				return match
			}
			return parts[1] + "***" + parts[3]
		})
	}
	return text
}
