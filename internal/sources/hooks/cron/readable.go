package cron

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// Readable writes an event's serialized arguments as JSON would have them, for people and for searches.
func Readable(args string) string {
	v, err := unserialize([]byte(args), deepest)
	if err != nil {
		return strings.ToValidUTF8(args, "\uFFFD")
	}
	var text strings.Builder
	v.writeTo(&text)
	return strings.ToValidUTF8(text.String(), "\uFFFD")
}

func (v value) writeTo(out *strings.Builder) {
	switch v.serialized[0] {
	case 's', 'E':
		out.WriteString(report.Unescaped(report.Quote(string(v.text))))
	case 'i', 'd':
		out.Write(v.text)
	case 'a', 'O':
		v.writeMembersTo(out)
	default:
		out.WriteString(cmp.Or(constants[string(v.serialized)], string(v.serialized)))
	}
}

var constants = map[string]string{"N;": "null", "b:0;": "false", "b:1;": "true"}

func (v value) writeMembersTo(out *strings.Builder) {
	isList, brackets := v.isArray, "{}"
	for i, m := range v.members {
		isList = isList && string(m.key) == strconv.Itoa(i)
	}
	if isList {
		brackets = "[]"
	}
	out.WriteByte(brackets[0])
	for i, m := range v.members {
		if i > 0 {
			out.WriteByte(',')
		}
		if !isList { // the name of a property that is not public follows a NUL
			out.WriteString(report.Quote(string(m.key[bytes.LastIndexByte(m.key, 0)+1:])) + ":")
		}
		m.writeTo(out)
	}
	out.WriteByte(brackets[1])
}
