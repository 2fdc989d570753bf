package testbed

// Span is when a job ran, in seconds.
type Span struct{ Began, Ended float64 }

// MostAtOnce is how many of the spans have one moment in common.
func MostAtOnce(spans []Span) (most int) {
	for _, one := range spans {
		together := 0
		for _, other := range spans {
			if other.Began <= one.Began && one.Began < other.Ended {
				together++
			}
		}
		most = max(most, together)
	}
	return most
}
