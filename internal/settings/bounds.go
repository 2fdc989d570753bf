package settings

import "strings"

// ParseBounds reads the flags that resize a running pool, by their names. A bound that is not given is nil.
func ParseBounds(flags map[string]string) (least, most *int, err error) {
	given := map[Name]*int{}
	for name, lowest := range map[Name]int{Workers: 1, MinWorkers: 0, MaxWorkers: 1} {
		text, isGiven := flags[name.Flag()]
		if !isGiven {
			continue
		}
		given[name] = new(int)
		if err := count(given[name], lowest, largestPool)(strings.TrimSpace(text)); err != nil {
			return nil, nil, Errorf("--%s is %.80q: %w", name.Flag(), text, err)
		}
	}
	least, most = given[MinWorkers], given[MaxWorkers]
	switch {
	case len(given) == 0:
		return nil, nil, Errorf("give --min-workers, --max-workers or both, or --workers")
	case given[Workers] != nil && len(given) > 1:
		return nil, nil, Errorf("--workers contradicts --min-workers and --max-workers; give it, or those")
	case given[Workers] != nil:
		return given[Workers], given[Workers], nil
	case least != nil && most != nil && *least > *most:
		return nil, nil, Errorf("--min-workers is %d, above --max-workers, which is %d", *least, *most)
	}
	return least, most, nil
}
