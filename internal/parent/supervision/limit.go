package supervision

// Limit is something besides memory that workers use up, such as processes or connections.
type Limit interface {
	// Room says how many workers fit. The loop asks at every turn, so it must be quick.
	Room(workers []Worker) Room
}

// Worker is a child, as a Limit needs to know it.
type Worker struct {
	PID   int
	Ready bool // it has booted, so it has all that an idle worker uses
	Busy  bool
}

// Room is the answer of a Limit. The zero value sets no bound.
type Room struct {
	// Resource is one word, for the log and as a metric's label.
	Resource string
	// Workers is the most children that there may be, those that exist included. The pool keeps one in any case.
	Workers int
	// Why names the limit and its value, for a person who wants to raise it.
	Why string
}
