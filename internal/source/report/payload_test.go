package report

import (
	"strings"
	"testing"
)

func TestAPayloadIsShownWithoutNeedlessEscapes(t *testing.T) {
	for stored, want := range map[string]string{
		`{"to":"\u0418\u0432\u0430\u043d","url":"a\/b","n":1.50}`: `{"to":"Иван","url":"a/b","n":1.50}`,
		`["\ud83d\ude00 \"a\"\n"]`:                                `["😀 \"a\"\n"]`,
		`["{\"name\":\"\\u00e9\"}"]`:                              `["{\"name\":\"é\"}"]`,
		`["C:\\users"]`:                                           `["C:\\users"]`,
		`["cut \u00e9`:                                            `["cut é`,
		`no JSON \u00e9`:                                          `no JSON \u00e9`,
		`["` + strings.Repeat(`\u00e9`, 500) + `"]`:               `["` + strings.Repeat("é", 198) + "…",
	} {
		if got := Brief(stored); got != want {
			t.Errorf("%.80s: got %s, want %s", stored, got, want)
		}
	}
}
