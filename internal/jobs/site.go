package jobs

// Site is one site of a network. The zero value stands for the only site of a pool that has no network.
type Site struct {
	ID uint64 `json:"id"`
	// URL is its domain and path, as the network lists them: "example.com/shop/".
	URL string `json:"url"`
}

// IsInNetwork reports whether it is not the zero value.
func (s Site) IsInNetwork() bool { return s.ID != 0 }

// SiteRef names one job of a network, where each site has ids of its own.
type SiteRef struct {
	SiteID uint64
	Ref
}
