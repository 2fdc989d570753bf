package dberr

import (
	"context"
	"database/sql/driver"
	"fmt"
	"io"
	"testing"

	"github.com/go-sql-driver/mysql"
)

func TestEveryErrorIsPassingOrPermanent(t *testing.T) {
	answer := func(number uint16) error { return fmt.Errorf("wrapped: %w", &mysql.MySQLError{Number: number}) }
	for name, test := range map[string]struct {
		err       error
		permanent bool
	}{
		"a lost connection":        {driver.ErrBadConn, false},
		"a closed socket":          {io.EOF, false},
		"a silent server":          {context.DeadlineExceeded, false},
		"a lock":                   {answer(1205), false},
		"a deadlock":               {answer(1213), false},
		"read-only":                {answer(1290), false},
		"too many connections":     {answer(1040), false},
		"a proxy's lost server":    {answer(2013), false},
		"ProxySQL's lost server":   {answer(9001), false},
		"a wrong password":         {answer(1045), true},
		"a clash of collations":    {answer(1267), true},
		"an answer that is new":    {answer(7777), true},
		"a login that is declined": {mysql.ErrCleartextPassword, true},
	} {
		if got := Permanent(test.err); got != test.permanent {
			t.Errorf("%s: permanent is %v", name, got)
		}
	}
}
