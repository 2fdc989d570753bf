package sites

// Isolation is how many jobs share a PHP process.
type Isolation string

// The isolations.
const (
	Auto      Isolation = "auto"
	PerJob    Isolation = "job"
	PerWorker Isolation = "worker"
)

// Renews reports whether a worker replaces its process as it goes.
func (i Isolation) Renews() bool { return i != PerWorker }
