package attention

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator"
)

// kept has each site's last read of one kind. It spares a site that has very many such jobs from having them all read for each review.
type kept map[uint64]siteRead

type siteRead struct {
	concerns []Concern
	at       time.Time
	took     time.Duration
	basis    int64
}

// restPerRead has such reads take a hundredth of the database's time.
const restPerRead = 100

// read returns the concerns of each site. It reads a site again after a rest, or at once if basis, a number on which they depend, has changed.
func (k kept) read(scope operator.Scope, basis int64, longestRest time.Duration, readSite func(operator.Scope) ([]Concern, error)) (all []Concern, err error) {
	for i, site := range scope.Sites {
		last := k[site.ID]
		if isFresh := last.basis == basis && time.Since(last.at) < min(restPerRead*last.took, longestRest); !isFresh {
			began, ofSite := time.Now(), scope
			ofSite.Sites = scope.Sites[i : i+1]
			concerns, err := readSite(ofSite)
			if err != nil {
				return nil, err
			}
			last = siteRead{concerns, began, time.Since(began), basis}
			k[site.ID] = last
		}
		all = append(all, last.concerns...)
	}
	return all, nil
}
