package client

import (
	"fmt"
	"strings"
	"testing"
)

func TestADSNMayBeAURL(t *testing.T) {
	for dsn, want := range map[string]string{
		"mysql://u:p@host:3307/db":                            "u p tcp host:3307 db tls= map[]",
		"MySQL://u:p@host/db/":                                "u p tcp host:3306 db tls= map[]",
		"mariadb://u@[::1]/db":                                "u  tcp [::1]:3306 db tls= map[]",
		"mysql2://u%40eu:a%2Fb:c@d@host/my%20db":              "u@eu a/b:c@d tcp host:3306 my db tls= map[]",
		"mysql://u:p@host/db?ssl-mode=REQUIRED":               "u p tcp host:3306 db tls=skip-verify map[]",
		"mysql://u:p@host/db?sslmode=verify-ca":               "u p tcp host:3306 db tls=true map[]",
		"mysql://u:p@host/db?sslaccept=strict":                "u p tcp host:3306 db tls=true map[]",
		"mysql://u:p@host/db?ssl-mode=REQUIRED&tls=true":      "u p tcp host:3306 db tls=true map[]",
		"mysql://u:p@host/db?reconnect=true&wait_timeout=9":   "u p tcp host:3306 db tls= map[wait_timeout:9]",
		"mysql://u:p@localhost/db?socket=/run/my.sock":        "u p unix /run/my.sock db tls= map[]",
		"jdbc:mysql://host/db?user=u&password=p&useSSL=false": "u p tcp host:3306 db tls=false map[]",
		"mysql://u:p@host/db?pool=5&timezone=UTC":             "u p tcp host:3306 db tls= map[]",
		`mysql://u:p@host/db?ssl={"rejectUnauthorized":true}`: "u p tcp host:3306 db tls=true map[]",
		"mysql://u:p@tcp(host:3307)/db":                       "u p tcp host:3307 db tls= map[]",
	} {
		c, err := parseDSN(dsn)
		if err != nil {
			t.Errorf("%s %v", dsn, err)
			continue
		}
		if got := fmt.Sprint(strings.Join([]string{c.User, c.Passwd, c.Net, c.Addr, c.DBName, "tls=" + c.TLSConfig}, " "), " ", c.Params); got != want {
			t.Errorf("%s: got %s, want %s", dsn, got, want)
		}
	}
}

func TestABadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for dsn, want := range map[string]string{
		"mysql://u:secret@host":                    "names no database",
		"u@tcp(host)/db?password=secret":           "give the password after",
		"mysql://u:secret/x@host/db":               "percent-encoded",
		"mysql://u:12/secret@host/db":              "percent-encoded",
		"mysql://u:a@b/secret@host/db":             "percent-encoded",
		"mysql://u:secret#x@host/db":               "percent-encoded",
		"mysql://u:secret%@host/db":                "percent-encoded",
		"mysql://u:secret@host/db?ssl-mode=always": `ssl-mode="always": want DISABLED`,
		"mysql://u:secret@host/db?ssl-ca=ca.pem":   `the parameter "ssl-ca"`,
		"postgres://u:secret@host/db":              "is malformed",
	} {
		if got := fmt.Sprint(CheckDSN(dsn)); !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %s, want %s", dsn, got, want)
		}
	}
}
