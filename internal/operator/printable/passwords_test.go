package printable

import "testing"

func TestPasswordsAreHidden(t *testing.T) {
	const example = "want mysql://user:password@host:3306/database, or user:password@unix(/socket)/database"
	for text, want := range map[string]string{
		"open mysql://u:se@cret@host/db: no such file": "open mysql://u:***@host/db: no such file",
		"/srv/mysql:/u:secret@host/db is not a root":   "/srv/mysql:/u:***@host/db is not a root",
		`unknown command "mysql://u:secr"; see --help`: `unknown command "mysql://u:***"; see --help`,
		`--workers is "--dsn=u:secret@tcp(host)/db"`:   `--workers is "--dsn=u:***@tcp(host)/db"`,
		"wget --http-password='secret' shop.test":      "wget --http-password='***' shop.test",
		"dial tcp://host:3306: refused":                "dial tcp://host:3306: refused",
		example:                                        example,
	} {
		if got := WithoutPasswords(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
