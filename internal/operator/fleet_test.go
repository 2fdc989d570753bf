package operator

import (
	"encoding/json"
	"testing"
)

// A site can write any row to its own table of pools, which a host's watcher reads.
func FuzzRowOfAPool(f *testing.F) {
	f.Add(`{"state":"ready","reporting_s":1e308,"` + BulletinKey + `":{"sites":[[2,1]],"concerns":[{"kind":"late"}],"concerned_sites":[]}}`)
	f.Fuzz(func(t *testing.T, reading string) {
		m := Machine{Reading: json.RawMessage(reading)}
		m.takeBulletin()
		if json.Valid([]byte(reading)) && !json.Valid(m.Reading) {
			t.Errorf("%q has become %q", reading, m.Reading)
		}
		if m.HasStopped() && (m.IsSilent() || m.Serves()) {
			t.Errorf("%q has stopped, and yet is silent or serves", reading)
		}
	})
}
