package web

import (
	"regexp"
	"strings"
)

// serverError finds the number of a server's error, as the Go driver or PDO writes it, and what follows.
var serverError = regexp.MustCompile(`(?s)(?:Error |: )(\d{4})(?: \(\w{5}\))?:? (.*)`)

// harmless is the parts of errors that name a privilege, a limit or a piece of the schema, by the error's number.
var harmless = map[string]*regexp.Regexp{
	"1044": regexp.MustCompile(`^Access denied`),
	"1045": regexp.MustCompile(`^Access denied`),
	"1054": regexp.MustCompile(`^Unknown column '[\w.]+'`),
	"1114": regexp.MustCompile(`^The table ('[\w$-]+' )?is full`),
	"1142": regexp.MustCompile(`^[A-Z, ]+ command denied`),
	"1146": regexp.MustCompile(`^Table '[\w$.-]+' doesn't exist`),
	"1176": regexp.MustCompile(`^Key '\w+' doesn't exist`),
	"1461": regexp.MustCompile(`^Can't create more than max_prepared_stmt_count statements`),
}

// publicReason is why a pool is unready, for anyone to read. After a colon a reason quotes an error, and that may quote a job.
func publicReason(reason string) string {
	ownWords, quoted, hasQuote := strings.Cut(reason, ": ")
	if !hasQuote {
		return reason
	}
	if found := serverError.FindStringSubmatch(quoted); found != nil {
		number, text := found[1], found[2]
		ownWords += ": error " + number
		if part := harmless[number]; part != nil && part.MatchString(text) {
			ownWords += ", " + part.FindString(text)
		}
	}
	return ownWords + "; see the log"
}
