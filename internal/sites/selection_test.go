package sites

import (
	"fmt"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

var network = []jobs.Site{
	{ID: 1, URL: "example.test/"}, {ID: 2, URL: "example.test/Shop/"}, {ID: 3, URL: "shop.example.test/"}, {ID: 4, URL: "localhost:8080/"},
}

func TestNameMeansOneSiteHoweverItIsTyped(t *testing.T) {
	for typed, want := range map[string]string{
		"2": "[2]", "02": "[2]", "example.test": "[1]", "example.test/shop": "[2]", "HTTPS://Example.test:443/SHOP/": "[2]",
		"//shop.example.test": "[3]", "http://localhost:8080": "[4]", "localhost": "[]", "example.test/sho": "[]", "20": "[]",
	} {
		name, err := ParseName(typed)
		if err != nil {
			t.Fatal(err)
		}
		meant, isSelected := []uint64{}, Selection{Only: Names{name}}.Filter()
		for _, site := range network {
			if name.Means(site) {
				meant = append(meant, site.ID)
			}
			if isSelected(site) != name.Means(site) {
				t.Errorf("%q is taken in two ways for site %d", typed, site.ID)
			}
		}
		if isUnknown := len(Names{name}.NotAmong(network)) > 0; fmt.Sprint(meant) != want || isUnknown != (want == "[]") {
			t.Errorf("%q means %v, unknown: %t; want %s", typed, meant, isUnknown, want)
		}
	}
}

func TestWhatIsNoNameIsRefused(t *testing.T) {
	for _, typed := range []string{"", "0", "-1", "99999999999999999999999", "/shop", "2 3", "http://"} {
		if name, err := ParseName(typed); err == nil {
			t.Errorf("%q is taken for %+v", typed, name)
		}
	}
}
