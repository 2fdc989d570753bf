package wire

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Protocol numbers the messages, and what a child does on them. A child has its own copy of the code that claims and runs
// jobs, PHP included, so a release that mends any of that takes a new number too.
//
// Every protocol keeps the keys by which a mismatch is told: start.protocol, ready.protocol, boot_failed and mismatch.
type Protocol int

// Current is this build's, and NoProtocol that of a program which names none.
const (
	NoProtocol Protocol = 0
	Current    Protocol = 6
)

func (p Protocol) String() string {
	if p == NoProtocol {
		return "no protocol number"
	}
	return "protocol " + strconv.Itoa(int(p))
}

// Match returns what to tell the operator, unless both speak the same.
func Match(pool, child Protocol) error {
	if pool == child {
		return nil
	}
	return fmt.Errorf("the worker program has %v and the pool has %v; rebuild the worker program against the pool's version, "+
		"or restart the pool with the program's", child, pool)
}

const protocolLabel = "queuety-pool protocol: "

// Line is what a child prints when it is run by hand, or by doctor.
func (p Protocol) Line() string { return protocolLabel + strconv.Itoa(int(p)) }

// ProtocolIn reads the Line in what a child has printed.
func ProtocolIn(printed string) (p Protocol) {
	_, after, _ := strings.Cut(printed, protocolLabel)
	_, _ = fmt.Sscan(after, &p) // without a number it stays NoProtocol
	return p
}

// UnmarshalJSON reads only the number of another protocol's Start.
func (s *Start) UnmarshalJSON(message []byte) error {
	type plain Start
	return readIfCurrent(message, &s.Protocol, (*plain)(s))
}

// UnmarshalJSON reads only the number of another protocol's Ready.
func (r *Ready) UnmarshalJSON(message []byte) error {
	type plain Ready
	return readIfCurrent(message, &r.Protocol, (*plain)(r))
}

// readIfCurrent leaves the rest unread for another protocol, whose fields may have other types: an error would hide the mismatch.
func readIfCurrent(message []byte, protocol *Protocol, whole any) error {
	var head struct {
		Protocol Protocol `json:"protocol"`
	}
	if err := json.Unmarshal(message, &head); err != nil {
		return err
	}
	*protocol = head.Protocol
	if head.Protocol != Current {
		return nil
	}
	return json.Unmarshal(message, whole)
}
