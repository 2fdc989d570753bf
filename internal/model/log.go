package model

// Log writes a line with alternating keys and values. A child sends its lines to the parent,
// and so links no logging library.
type Log func(level, message string, pairs ...any)

// The levels of a Log.
const (
	Debug = "debug"
	Info  = "info"
	Warn  = "warn"
	Error = "error"
)
