package notify

import (
	"fmt"
	"strings"
	"testing"
)

func TestReceiversAreReadAsPeopleTypeThem(t *testing.T) {
	const untidy = " MailTo: ops@example.com ,\r\n OPS@example.com, "
	for text, want := range map[string]string{
		"mailto:ops@example.com,https://chat.example.com/secret": "[mail to @example.com https://chat.example.com]",
		untidy:                                 "[mail to @example.com]",
		"HTTP://u:secret@127.0.0.1:8080/a?b=c": "[http://127.0.0.1:8080]",
		"":                                     "[]",
	} {
		if got, err := ParseReceivers(text); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q: got %v and %v, want %s", text, got, err, want)
		}
	}
}

func TestABadAddressIsRefusedWithoutBeingQuoted(t *testing.T) {
	var refusals []error
	for _, text := range []string{"secret", "ftp://secret/", "https:///secret", "mailto:secret@example.com?cc=a@example.com", "a@example.com,https://secret%"} {
		_, err := ParseReceivers(text)
		refusals = append(refusals, err)
	}
	for _, text := range []string{"secret:25", "smtp://u:secret#@host", "smtp://u:secret@host:0", "smtp://host?from=secret", "smtp://host?from=Shop <secret@example.com>", "smtp://host?password=secret"} {
		_, err := ParseRelay(text)
		refusals = append(refusals, err)
	}
	for i, err := range refusals {
		if err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("case %d: got %v", i, err)
		}
	}
}
