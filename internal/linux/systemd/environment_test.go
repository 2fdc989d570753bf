package systemd

import (
	"maps"
	"testing"
)

func TestAnEnvironmentFileIsReadAsBySystemd(t *testing.T) {
	got := parseEnvironment("# A=comment\n; B=comment\r\n\r\n  PLAIN = a$b #c \r\nEMPTY=\nSINGLE='a \\b\nC=c'\n" +
		`DOUBLE="a \"b\" \$c \d"` + "\nLONG=a,\\\nb\\ c\nnonsense\nPLAIN2=it's\n")
	want := map[string]string{"PLAIN": "a$b #c", "EMPTY": "", "SINGLE": "a \\b\nC=c", "DOUBLE": `a "b" $c \d`, "LONG": "a,b c", "PLAIN2": "it's"}
	if !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAValueStaysTextInAUnit(t *testing.T) {
	for value, want := range map[string]string{
		"a=1,b=2":        `Environment=A=a=1,b=2`,
		`50% "off"`:      `Environment="A=50%% \"off\""`,
		"a\nExecStart=b": `Environment="A=a\nExecStart=b"`,
	} {
		if got := EnvironmentLine("A", value); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
