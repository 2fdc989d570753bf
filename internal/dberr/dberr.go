// Package dberr sorts database errors into those that waiting may mend and those that it cannot.
package dberr

import (
	"crypto/tls"
	"errors"
	"slices"

	"github.com/go-sql-driver/mysql"
)

// ErrUnusable marks a database that answers but cannot serve as the queue.
var ErrUnusable = errors.New("database unusable")

// ErrClaimLost says that another worker has taken the job.
var ErrClaimLost = errors.New("the claim on the job was lost")

// The server's error numbers.
const (
	databaseDenied  = 1044
	accessDenied    = 1045
	noDatabase      = 1046
	unknownDatabase = 1049
	syntaxError     = 1064
	hostDenied      = 1130
	commandDenied   = 1142
	noSuchTable     = 1146
	deadlock        = 1213
	passwordDenied  = 1698
	tlsRequired     = 3159
)

// Permanent reports whether an error at start calls for a person, and not for waiting.
func Permanent(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return errors.Is(err, ErrUnusable) || untrusted || errors.Is(err, mysql.ErrNoTLS) ||
		is(err, databaseDenied, accessDenied, noDatabase, unknownDatabase, hostDenied, commandDenied, passwordDenied, tlsRequired)
}

// Deadlock reports whether the server rolled the transaction back, to be tried again at once.
func Deadlock(err error) bool { return is(err, deadlock) }

// MissingTable reports whether a statement named a table that does not exist.
func MissingTable(err error) bool { return is(err, noSuchTable) }

// Syntax reports whether the server did not understand a statement.
func Syntax(err error) bool { return is(err, syntaxError) }

func is(err error, numbers ...uint16) bool {
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, refusal.Number)
}
