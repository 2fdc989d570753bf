package installs

import (
	"fmt"
	"slices"
)

// Copy is an install with the tables that its wp-config.php names.
type Copy struct {
	Install
	Tables    string
	WasServed bool
}

// Twins says, by their paths, why some are not to be served: a backup's old code must not run the jobs of the live site, whose tables it names.
// Only one user's are compared, since each site speaks for itself.
func Twins(all []Copy) (refusals map[string]string) {
	groups := map[string][]Copy{}
	for _, one := range all {
		if key := fmt.Sprint(one.User.UID, " ", one.Tables); one.Tables != "" {
			groups[key] = append(groups[key], one)
		}
	}
	refusals = map[string]string{}
	for _, group := range groups {
		for i, one := range group {
			for j, other := range group {
				if i != j && other.claim() >= one.claim() {
					refusals[one.Path] = "it has the same tables as " + other.Path + ", so one is a copy; give that one `skip: true` in the host's file"
				}
			}
		}
	}
	return refusals
}

// claim is higher for the one that is more likely to be live.
func (c Copy) claim() int {
	return -slices.Index([]bool{c.IsNamed && c.WasServed, c.IsNamed, c.WasServed, true}, true)
}
