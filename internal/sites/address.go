package sites

import (
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Address is where a site's wp-cron.php is requested. Only a boot can find it out: see php.Start.
type Address struct {
	// SiteURL is what precedes /wp-cron.php, and Home the URL that WordPress names as its user agent.
	SiteURL string `json:"siteurl"`
	Home    string `json:"home"`
	// Script is the path that the web server rewrites the request's to.
	Script string `json:"script"`
}

// IsKnown is false until a boot has found it.
func (a Address) IsKnown() bool { return a.SiteURL != "" }

// likelyOf guesses the address of another site of the same network, which spares most sites a boot.
func (a Address) likelyOf(site jobs.Site) Address {
	if a.IsKnown() {
		scheme, _, _ := strings.Cut(a.SiteURL, "://")
		a.SiteURL = scheme + "://" + strings.TrimSuffix(site.URL, "/")
		a.Home = a.SiteURL
	}
	return a
}
