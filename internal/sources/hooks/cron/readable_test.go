package cron

import "testing"

func TestAnEventsArgumentsAreShownLikeJSON(t *testing.T) {
	for serialized, want := range map[string]string{
		`a:0:{}`: `[]`,
		`a:4:{i:0;i:4711;i:1;s:4:"Ив";i:2;b:1;i:3;N;}`:                  `[4711,"Ив",true,null]`,
		`a:1:{s:5:"order";a:1:{i:1;d:0.5;}}`:                            `{"order":{"1":0.5}}`,
		"a:1:{i:0;O:4:\"Cart\":1:{s:8:\"\x00Cart\x00id\";s:1:\"\"\";}}": `[{"id":"\""}]`,
		"a:1:{\xff": "a:1:{\uFFFD",
	} {
		if got := Readable(serialized); got != want {
			t.Errorf("%q: got %s, want %s", serialized, got, want)
		}
	}
}
