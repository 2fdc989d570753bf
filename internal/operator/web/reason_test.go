package web

import "testing"

func TestPublicReasonKeepsTheCauseAndNoData(t *testing.T) {
	for reason, want := range map[string]string{
		"":                          "",
		"the database is read-only": "the database is read-only",
		"claims fail: dial tcp 10.0.0.7:3306: i/o timeout":                                 "claims fail; see the log",
		"refused: Error 1062 (23000): Duplicate entry 'ann@example.test' for key 'to'":     "refused: error 1062; see the log",
		"refused: Error 1366 (22007): Incorrect value: 1146 Table 'secret' doesn't exist":  "refused: error 1366; see the log",
		"refused: Error 1142 (42000): UPDATE command denied to user 'wp'@'db' for table t": "refused: error 1142: UPDATE command denied; see the log",
		"refused: Table 'wp.log' doesn't exist":                                            "refused: Table 'wp.log' doesn't exist; see the log",
	} {
		if got := PublicReason(reason); got != want {
			t.Errorf("%q became %q; want %q", reason, got, want)
		}
	}
}
