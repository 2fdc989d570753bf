package settings

import (
	"errors"
	"fmt"

	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// This file reads the settings that say which sites of a network are meant.

const maxSiteNames = 10_000

func parseSiteNames(text string) (names sites.Names, err error) {
	items := listItems(text)
	if len(items) > maxSiteNames {
		return nil, fmt.Errorf("want at most %d sites", maxSiteNames)
	}
	for _, item := range items {
		name, err := sites.ParseName(item)
		if err != nil {
			return nil, fmt.Errorf("%w; want a list such as 2,example.com/shop", err)
		}
		names = append(names, name)
	}
	return names, nil
}

// parseOnlySites refuses an empty list, which a script's unset variable would otherwise turn into every site.
func parseOnlySites(text string) (sites.Names, error) {
	names, err := parseSiteNames(text)
	if err == nil && len(names) == 0 {
		err = errors.New("want at least one site's id or URL")
	}
	return names, err
}

// resolveNetwork lets --url pick out one site where a variable has asked for the whole network.
func (s *Settings) resolveNetwork() error {
	if s.URL != "" && s.outranks(URL, Network) && s.Network {
		s.Network = false
		s.Values[Network] = Value{"off", s.Values[URL].Origin}
	}
	for _, list := range []Name{Sites, SkipSites} {
		isOverruled := s.outranks(Network, list)
		if s.Given(list) && !s.Network && !isOverruled {
			return Errorf("%s needs --network", s.Cite(list))
		}
	}
	if s.Network && s.Bootstrap != "" {
		return Errorf("%s needs WordPress, which %s replaces; give one of them", s.Cite(Network), s.Cite(Bootstrap))
	}
	return nil
}
