package settings

import "slices"

// IsList reports whether the setting is a list with commas, which adds up if it is given more than once.
func (d Definition) IsList() bool {
	return slices.Contains([]Name{Queue, Sources, Sites, SkipSites, Parallel, Timeouts, Retries, Weights, Notify, Expect, Resident}, d.Name)
}

// IsListFlag is IsList by the name of a flag.
func IsListFlag(flag string) bool {
	return slices.ContainsFunc(Definitions(nil), func(d Definition) bool { return d.Flag() == flag && d.IsList() })
}
