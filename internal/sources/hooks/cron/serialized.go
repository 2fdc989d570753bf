package cron

import (
	"bytes"
	"fmt"
	"strconv"
)

// This file finds the arrays and strings in what PHP's serialize() has written. An event's arguments may hold objects,
// enums and references, on which decoders fail, so all of those are only stepped over.

// value is one serialized value.
type value struct {
	serialized []byte
	// text is that of a string or a number, and members those of an array or an object.
	text    []byte
	isArray bool
	members []member
}

type member struct {
	key []byte
	value
}

// get is the zero value if there is no such key.
func (v value) get(key string) value {
	for _, m := range v.members {
		if string(m.key) == key {
			return m.value
		}
	}
	return value{}
}

const (
	// deepest is PHP's own limit, unserialize_max_depth.
	deepest = 4096
	// mostMembers bounds the memory that one text can take. An event has up to eight.
	mostMembers = 1_000_000
)

// scanner reads from the start of rest. After its first failure it reads nothing.
type scanner struct {
	rest   []byte
	failed bool
	// It keeps the members of that many levels, and has kept so many.
	levels, kept int
}

// unserialize steps over the members that lie below that many levels.
func unserialize(text []byte, levels int) (value, error) {
	s := &scanner{rest: bytes.TrimSpace(text), levels: levels}
	v := s.value(0)
	if s.kept > mostMembers {
		return v, fmt.Errorf("it has more than %d values", mostMembers)
	}
	if s.failed {
		return v, fmt.Errorf("it cannot be unserialized at byte %d", len(text)-len(s.rest))
	}
	return v, nil
}

func (s *scanner) value(depth int) (v value) {
	start := s.rest
	if depth > deepest {
		s.failed = true
	}
	switch string(s.take(2)) {
	case "N;":
	case "i:", "d:":
		v.text = s.until(';')
	case "b:", "r:", "R:":
		s.until(';')
	case "s:", "E:":
		v.text = s.counted(`"`, `";`)
	case "a:":
		v.isArray, v.members = true, s.members(depth)
	case "O:":
		s.counted(`"`, `":`)
		v.members = s.members(depth)
	case "C:":
		s.counted(`"`, `":`)
		s.counted("{", "}")
	default:
		s.failed = true
	}
	v.serialized = start[:len(start)-len(s.rest)]
	return v
}

func (s *scanner) members(depth int) (members []member) {
	count := s.number()
	s.expect("{")
	const shortestMember = len("N;N;")
	s.failed = s.failed || count > len(s.rest)/shortestMember
	isKept := depth < s.levels && !s.failed
	if isKept {
		s.kept += count
		s.failed = s.kept > mostMembers
	}
	if isKept && !s.failed {
		members = make([]member, 0, count)
	}
	for ; count > 0 && !s.failed; count-- {
		if m := (member{s.value(depth + 1).text, s.value(depth + 1)}); isKept {
			members = append(members, m)
		}
	}
	s.expect("}")
	return members
}

// counted reads a length, and then that many bytes between two marks.
func (s *scanner) counted(open, closing string) []byte {
	length := s.number()
	s.expect(open)
	text := s.take(length)
	s.expect(closing)
	return text
}

func (s *scanner) number() int {
	n, err := strconv.Atoi(string(s.until(':')))
	s.failed = s.failed || err != nil || n < 0
	return n
}

func (s *scanner) until(end byte) []byte {
	text := s.take(bytes.IndexByte(s.rest, end))
	s.take(1)
	return text
}

func (s *scanner) expect(text string) {
	s.failed = s.failed || !bytes.HasPrefix(s.rest, []byte(text))
	s.take(len(text))
}

func (s *scanner) take(n int) (taken []byte) {
	s.failed = s.failed || n < 0 || n > len(s.rest)
	if !s.failed {
		taken, s.rest = s.rest[:n], s.rest[n:]
	}
	return taken
}
