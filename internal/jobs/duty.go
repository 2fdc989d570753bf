package jobs

// Duty is a piece of the site's code that must follow a job's outcome. It is noted in the database,
// so that whoever adopts the claim knows what is left to do.
type Duty string

// The duties. The last three are a batch's callbacks, in their order and under the plugin's names.
const (
	DutyBurial   Duty = "burial" // failed(), a chain's catch, and failing the workflow or state machine
	DutyWorkflow Duty = "workflow"
	DutyCatch    Duty = "catch"
	DutyThen     Duty = "then"
	DutyFinally  Duty = "finally"
)
