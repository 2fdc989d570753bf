package client

import (
	"net"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/database"
)

// The test servers have no PAM or LDAP plugin, so this one plays the start of such a login.
func TestSitesPasswordIsGivenToAServerThatAsksForIt(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	const greeting = "\x0a8.0.30\x00\x01\x00\x00\x00aaaaaaaa\x00\xff\xf7\x21\x02\x00\x0f\x00\x15" +
		"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00bbbbbbbbbbbb\x00mysql_native_password\x00"
	heard := make(chan string, 1)
	go func() {
		var answers []byte
		defer func() { heard <- string(answers) }()
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer func() { _, _ = client.Close(), listener.Close() }()
		for i, packet := range []string{greeting, "\xfemysql_clear_password\x00"} {
			_, _ = client.Write(append([]byte{byte(len(packet)), 0, 0, byte(2 * i)}, packet...))
			answer := make([]byte, 4096)
			n, _ := client.Read(answer)
			answers = append(answers, answer[:n]...)
		}
	}()
	queue, err := Open(database.Location{Login: &database.Login{Network: "tcp", Address: listener.Addr().String(), User: []byte("shop:eu"), Password: []byte("word")}})
	if err != nil {
		t.Fatal(err)
	}
	defer queue.Close()
	_ = queue.Ping(t.Context()) // the server hangs up once it has heard
	if answers := <-heard; !strings.Contains(answers, "shop:eu\x00") || !strings.HasSuffix(answers, "word\x00") {
		t.Fatalf("the server heard %q", answers)
	}
}
