package logline

import (
	"fmt"
	"testing"
)

func TestLinesOfTheUsualLibraries(t *testing.T) {
	for line, want := range map[string]string{
		`{"time":"T","level":"ERROR","msg":"no stock","order":12345678901234567890}`: `ERROR no stock [order 12345678901234567890 field.time "T"]`,
		`{"level":50,"pid":7,"msg":"pino"}`:                                          `ERROR pino [field.pid 7]`,
		`{"levelname":"WARNING","message":"python"}`:                                 `WARN python []`,
		`{"event":"structlog","level":"critical"}`:                                   `ERROR structlog []`,
		`{"message":"monolog","level":400,"level_name":"ERROR","context":{"a":1}}`:   `ERROR monolog [context {"a":1} field.level 400]`,
		` {"Severity":" Debug ","JOB":9,"msg":{"a":1}} `:                             `DEBUG  [field.JOB 9 field.msg {"a":1}]`,
		`{"msg":"no level"}`:       "",
		`{"level":"gold","id":1}`:  "",
		`{"level":"error"} and on`: "",
		`["level"]`:                "",
	} {
		var got string
		if parsed := Parse([]byte(line)); parsed != nil {
			got = fmt.Sprintf("%s %s %s", parsed.Level, parsed.Message, parsed.Pairs)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
