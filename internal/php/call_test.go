package php

import (
	"bufio"
	"encoding/json"
	"strings"
	"testing"
)

// A site's code can write to the pipe of its process.
func FuzzMessagesOfPHP(f *testing.F) {
	f.Add(`{"hello":{"database":{"Address":"db:3306"},"adapter":{}},"error":"x"}` + "\n" + `{"ask":[1],"reply":{},"exit":{"failure":{"message":"m"}}}` + "\n\xff")
	f.Fuzz(func(t *testing.T, stream string) {
		p := &Process{lines: bufio.NewScanner(strings.NewReader(stream))}
		answer, err := receive[bootAnswer](p)
		for read := 1; err == nil; read++ {
			if _, failure := json.Marshal(answer); failure != nil || read > strings.Count(stream, "\n")+1 {
				t.Fatalf("message %d of %q: %v", read, stream, failure)
			}
			_, err = receive[message[json.RawMessage, json.RawMessage]](p)
		}
	})
}
