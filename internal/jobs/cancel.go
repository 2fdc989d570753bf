package jobs

// The errors of a job that an operator has given up. A pool ends the run of one that has the first.
const (
	CancelledByOperator = "Cancelled by an operator"
	BuriedByOperator    = "Buried by an operator"
)

// ClassCancelled is the error_class of either.
const ClassCancelled = "Cancelled"

// Cancellation is what a job's run is ended with when an operator cancels it.
func Cancellation() *Failure {
	return &Failure{Message: CancelledByOperator, Class: ClassCancelled, Final: true}
}

// IsCancellation is false of nil.
func (f *Failure) IsCancellation() bool { return f != nil && f.Class == ClassCancelled }

// WasGivenUp reports whether it is an operator's doing, and so says nothing of its handler.
func (f Finished) WasGivenUp() bool { return f.Cancelled || f.GivenUp }
