package render

import (
	"strings"
	"testing"
)

func TestColumnsAreTheKeysThatJSONHas(t *testing.T) {
	type Embedded struct {
		Queue string `json:"queue"`
	}
	type row struct {
		Embedded
		Handler  string `json:"handler,omitempty"`
		Untagged int
		Hidden   int `json:"-"`
		private  int
		Absent   *int `json:"absent"`
	}
	var csv strings.Builder
	if err := Structs([]row{{Embedded{"mail"}, "send", 1, 2, 3, nil}}).Print(&csv, CSV); err != nil {
		t.Fatal(err)
	}
	if got, want := csv.String(), "queue,handler,Untagged,absent\nmail,send,1,\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
