// Package sqltext builds the pieces of statements that depend on their arguments.
package sqltext

import (
	"strconv"
	"strings"
)

// QuoteName quotes the name of a table.
func QuoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Placeholders is a list of n question marks.
func Placeholders(n int) string { return strings.TrimSuffix(strings.Repeat("?,", n), ",") }

// IDList writes ids for an IN clause.
func IDList(ids []uint64) string {
	var list []byte
	for _, id := range ids {
		list = append(strconv.AppendUint(list, id, 10), ',')
	}
	return strings.TrimSuffix(string(list), ",")
}

// Args makes a statement's arguments of values.
func Args[T any](values []T) []any {
	args := make([]any, len(values))
	for i, value := range values {
		args[i] = value
	}
	return args
}

// OrNull is the argument for a column in which the zero value is stored as NULL.
func OrNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

var likeEscapes = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_", "*", "%")

// Like is a condition that an expression matches a pattern in lower case, in which * is any text. It takes one argument.
func Like(expression, pattern string) (condition string, arg any) {
	return "LOWER(" + expression + ") LIKE ? ESCAPE '!'", likeEscapes.Replace(pattern)
}
