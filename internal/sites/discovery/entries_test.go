package discovery

import "testing"

func FuzzWPCLIsFile(f *testing.F) {
	f.Add("path: wp\r\n@prod:\n\tssh: host\nskip-plugins:\n- a\n- &b b\nurl: [*b]\n_:\n  inherit: x\n")
	f.Fuzz(func(t *testing.T, text string) {
		var config cliConfig
		lastLine, size := 0, 0
		for _, e := range entriesOf(text) {
			if size += len(e.source); e.line <= lastLine || size > len(text) {
				t.Fatalf("the entry %q at line %d repeats a part of the file", e.key, e.line)
			}
			lastLine = e.line
			_ = config.apply("/site/wp-cli.yml", e)
		}
	})
}
