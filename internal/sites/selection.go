package sites

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Name is how a person names a site of a network: by its id, or by its URL.
type Name struct {
	// Typed is the text that it was read from.
	Typed   string
	id      uint64
	address string
}

// ParseName reads "7", "example.com/shop" or "https://Example.com/shop/".
func ParseName(text string) (Name, error) {
	name := Name{Typed: strings.TrimSpace(text)}
	id, err := strconv.ParseUint(name.Typed, 10, 64)
	isNumber := err == nil || errors.Is(err, strconv.ErrRange)
	if !isNumber {
		name.address = addressOf(name.Typed)
	} else if err == nil {
		name.id = id
	}
	if name.id == 0 && name.address == "" {
		return name, fmt.Errorf("%.60q is neither a site's id nor its URL", name.Typed)
	}
	return name, nil
}

// addressOf is a URL without the parts that cannot make it another site's. It is empty for what is no URL.
func addressOf(text string) string {
	if !strings.Contains(text, "://") {
		text = "http://" + strings.TrimPrefix(text, "//")
	}
	parsed, err := url.Parse(strings.ToLower(text))
	if err != nil || parsed.Hostname() == "" || strings.HasPrefix(parsed.Host, "-") {
		return ""
	}
	host := strings.TrimSuffix(strings.TrimSuffix(parsed.Host, ":80"), ":443")
	return host + strings.TrimRight(parsed.Path, "/")
}

// Means reports whether it names the site.
func (n Name) Means(site jobs.Site) bool {
	if n.id != 0 {
		return n.id == site.ID
	}
	return n.address == addressOf(site.URL)
}

// Names is a list of sites.
type Names []Name

// Matcher finds a site in the list at a cost that does not grow with it.
func (names Names) Matcher() func(jobs.Site) bool {
	ids, addresses := map[uint64]bool{}, map[string]bool{}
	for _, name := range names {
		if name.id != 0 {
			ids[name.id] = true
		} else {
			addresses[name.address] = true
		}
	}
	return func(site jobs.Site) bool { return ids[site.ID] || len(addresses) > 0 && addresses[addressOf(site.URL)] }
}

// NotAmong lists, as they were typed, the names that mean none of the sites.
func (names Names) NotAmong(all []jobs.Site) (unknown []string) {
	known := make(map[Name]bool, 2*len(all))
	for _, site := range all {
		known[Name{id: site.ID}], known[Name{address: addressOf(site.URL)}] = true, true
	}
	for _, name := range names {
		if !known[Name{id: name.id, address: name.address}] && !slices.Contains(unknown, name.Typed) {
			unknown = append(unknown, name.Typed)
		}
	}
	return unknown
}

// Selection is the sites of a network that are wanted. The zero value is all of them.
type Selection struct{ Only, Skipped Names }

// Filter returns what tells whether a site is wanted.
func (s Selection) Filter() func(jobs.Site) bool {
	isNamed, isSkipped := s.Only.Matcher(), s.Skipped.Matcher()
	return func(site jobs.Site) bool { return (len(s.Only) == 0 || isNamed(site)) && !isSkipped(site) }
}
