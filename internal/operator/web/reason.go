package web

import (
	"regexp"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
)

// harmless is how those of a server's errors begin that name a privilege, a limit or a piece of the schema.
var harmless = []string{
	`Access denied`, `[A-Z, ]+ command denied`, `Unknown column '[\w.]+'`, `Table '[\w$.-]+' doesn't exist`, `Key '\w+' doesn't exist`,
	`The table (?:'[\w$-]+' )?is full`, `Can't create more than max_prepared_stmt_count statements`,
}

// The driver puts an error's number before its text. One that PHP has met has ErrUnusable there instead.
var (
	numbered      = regexp.MustCompile(`(?s)Error (\d{4})(?: \(\w{5}\))?: (.*)`)
	harmlessStart = regexp.MustCompile(`^(?:` + strings.Join(harmless, "|") + `)`)
)

// PublicReason is why a pool is unready, for anyone to read. After a colon a reason quotes an error, and that may quote a job.
func PublicReason(reason string) string {
	ownWords, quoted, hasQuote := strings.Cut(reason, ": ")
	if !hasQuote {
		return reason
	}
	shown := []string{ownWords}
	quoted = strings.TrimPrefix(quoted, dberr.ErrUnusable.Error()+": ")
	if found := numbered.FindStringSubmatch(quoted); found != nil {
		shown, quoted = append(shown, "error "+found[1]), found[2]
	}
	if cause := harmlessStart.FindString(quoted); cause != "" {
		shown = append(shown, cause)
	}
	return strings.Join(shown, ": ") + "; see the log"
}
