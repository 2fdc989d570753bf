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

// The server's error numbers that are asked for one by one.
const (
	staleSnapshot   = 1020
	noSuchColumn    = 1054
	duplicateKey    = 1062
	syntaxError     = 1064
	unknownThread   = 1094
	noSuchTable     = 1146
	unknownVariable = 1193
	lockWaitTimeout = 1205
	wrongValue      = 1231
	wrongValueType  = 1232
	noSuchSavepoint = 1305
)

// The server's error numbers that pass by themselves, by kind.
var (
	conflicts = []uint16{
		1213, // deadlock
		staleSnapshot,
		3101, // Group Replication has rolled the transaction back
	}
	readOnly = []uint16{1290, 1792, 1836}
	crowded  = []uint16{
		1040,       // max_connections
		1203, 1226, // an account's connections, or its statements for the hour
	}
	unavailable = []uint16{
		1053, 1080, 3032, 3168, // shutting down, or offline
		1047, 3100, // a cluster's node that is not ready
		1042, 1043, 1152, 1154, 1155, 1156, 1157, 1158, 1159, 1160, 1161, 1184, 4031, // the network
		1317, 1689, 1927, 1969, 3024, 3169, // the statement or its connection was killed
		3, 1021, 1026, 1030, 1114, 1180, 1181, 1598, // the disk
		5, 23, 1037, 1038, 1041, 1135, 1206, 1637, // memory, files or threads
		1243, 1412, 1615, // a table has changed under a prepared statement
		1105, // unknown, which is what some proxies make of an outage
	}
)

// contents are the errors about what a row holds: its text, a constraint, or a trigger's objection.
var contents = []uint16{1048, 1062, 1264, 1265, 1292, 1300, 1364, 1366, 1406, 1451, 1452, 1644, 3140, 3819, 3854, 3988, 4025}

var denials = []uint16{1044, 1142, 1143}

// driverRefusals are the logins and packets that the driver itself declines.
var driverRefusals = []error{
	mysql.ErrNoTLS, mysql.ErrCleartextPassword, mysql.ErrNativePassword, mysql.ErrOldPassword,
	mysql.ErrUnknownPlugin, mysql.ErrOldProtocol, mysql.ErrPktTooLarge,
}

// Permanent reports whether an error calls for a person, and not for waiting. An answer of the
// server that is not known to pass is permanent, so that no new kind is waited on in silence.
func Permanent(err error) bool {
	if answer, answered := errors.AsType[*mysql.MySQLError](err); answered {
		return !passes(answer.Number)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	declined := slices.ContainsFunc(driverRefusals, func(refusal error) bool { return errors.Is(err, refusal) })
	return untrusted || declined || errors.Is(err, ErrUnusable)
}

func passes(number uint16) bool {
	// A proxy reports a server that it has lost with a client's numbers, or with ProxySQL's own.
	fromProxy := (number >= 2000 && number < 3000) || (number >= 9000 && number < 10000)
	return fromProxy || number == lockWaitTimeout || slices.Contains(slices.Concat(conflicts, readOnly, crowded, unavailable), number)
}

// Conflict reports whether the transaction lost to another, and should be tried again at once.
func Conflict(err error) bool { return is(err, conflicts...) }

// StaleSnapshot reports whether MariaDB's innodb_snapshot_isolation has refused a row that changed during the transaction.
func StaleSnapshot(err error) bool { return is(err, staleSnapshot) }

// Locked reports whether the server is well, and someone else holds a lock on the table or the row.
func Locked(err error) bool { return is(err, lockWaitTimeout) }

// ReadOnly reports whether the server takes no writes.
func ReadOnly(err error) bool { return is(err, readOnly...) }

// Crowded reports whether the server or the account has no connection to spare.
func Crowded(err error) bool { return is(err, crowded...) }

// BadContent reports whether the server objects to what one row holds, and would take another.
func BadContent(err error) bool { return is(err, contents...) }

// Duplicate reports whether a unique key already has that value.
func Duplicate(err error) bool { return is(err, duplicateKey) }

// MissingTable reports whether a statement named a table that does not exist.
func MissingTable(err error) bool { return is(err, noSuchTable) }

// MissingColumn reports whether a statement named a column that its table does not have.
func MissingColumn(err error) bool { return is(err, noSuchColumn) }

// Denied reports whether the account lacks a privilege on a database or a table.
func Denied(err error) bool { return is(err, denials...) }

// MissingSavepoint reports whether a statement named a savepoint that does not exist.
func MissingSavepoint(err error) bool { return is(err, noSuchSavepoint) }

// Answered reports whether the server has refused a statement, which therefore has changed nothing.
func Answered(err error) bool {
	_, answered := errors.AsType[*mysql.MySQLError](err)
	return answered
}

// Syntax reports whether the server did not understand a statement.
func Syntax(err error) bool { return is(err, syntaxError) }

// BadSetting reports whether the server did not understand the name or the value of a variable.
func BadSetting(err error) bool {
	return is(err, syntaxError, unknownVariable, wrongValue, wrongValueType)
}

// UnknownConnection reports whether a connection that was to be killed has already gone.
func UnknownConnection(err error) bool { return is(err, unknownThread) }

func is(err error, numbers ...uint16) bool {
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, refusal.Number)
}

// ConcernsOneTable is true of the error for one that has been dropped, has lost a column, is damaged, or is locked.
func ConcernsOneTable(err error) bool { return Permanent(err) || Locked(err) }
