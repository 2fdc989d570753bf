package network

import "testing"

func TestTriesFollowAPoolThatWasScaled(t *testing.T) {
	n := &Network{config: Config{MaxChildren: 1}, maxChildren: 1}
	suspect := trouble{suspicion: "it did not load"}
	for range MostTries(1) {
		n.open = append(n.open, &site{trouble: suspect, opening: &opening{isSurveying: true}})
	}
	if n.mayBeTried(&site{trouble: suspect}) {
		t.Error("a pool of one tries one site too many")
	}
	n.SetMaxChildren(8)
	if !n.mayBeTried(&site{trouble: suspect}) {
		t.Error("a pool of eight tries no more sites than one of one")
	}
}
