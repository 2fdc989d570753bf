package model

import "encoding/json"

// QueueStatus is one row of the status command.
type QueueStatus struct {
	Queue      string `json:"queue"`
	Pending    int64  `json:"pending"`
	Claimable  int64  `json:"claimable"`
	Delayed    int64  `json:"delayed"`
	OverBudget int64  `json:"over_budget"`
	Processing int64  `json:"processing"`
	Completed  int64  `json:"completed"`
	Failed     int64  `json:"failed"`
	Buried     int64  `json:"buried"`
	Paused     bool   `json:"paused"`
	OldestS    *int64 `json:"oldest_s"` // how long the oldest claimable job has been due
}

// Record is a row for people to read: its columns in order, with nil for NULL.
type Record struct {
	Columns []string
	Values  []any
}

// Get returns the value of a column.
func (r Record) Get(column string) any {
	for i, name := range r.Columns {
		if name == column {
			return r.Values[i]
		}
	}
	return nil
}

// MarshalJSON writes an object that keeps the order of the columns.
func (r Record) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i, column := range r.Columns {
		pair, err := json.Marshal(map[string]any{column: r.Values[i]})
		if err != nil {
			return nil, err
		}
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, pair[1:len(pair)-1]...)
	}
	return append(out, '}'), nil
}

// Tally is work that a machine did.
type Tally struct {
	Jobs      int64 `json:"jobs"`
	Failed    int64 `json:"failed"`
	WorkingUS int64 `json:"working_us"`
	WaitingUS int64 `json:"waiting_us"`
	QueuedS   int64 `json:"queued_s"`
}

// Machine is one pool in the fleet view.
type Machine struct {
	Machine string `json:"machine"`
	Run     string `json:"run"`
	Queues  string `json:"queues"`
	Tally
	QuietS    float64         `json:"quiet_s"`
	WrittenAt string          `json:"written_at"`
	Reading   json.RawMessage `json:"reading"`
}

// Server is what doctor needs to know of the database server.
type Server struct {
	Version         string
	UTCOffsetS      int64
	StatementBinlog bool
	ReadOnly        bool
	Galera          bool
}

// ConnectionLimit is the server's or the account's limit, whichever has fewer connections free.
type ConnectionLimit struct {
	Name      string // of the setting
	Most      int
	Available int // those that are free, and those that the store which asks has open
}
