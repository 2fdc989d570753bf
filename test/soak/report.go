package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// shownBreaches is how many of each check's breaches are printed. All are kept in a file.
const shownBreaches = 3

// verdict prints the checks, and reports whether all have passed.
func (r *record) verdict() (clean bool) {
	r.summarise()
	return printChecks(r.checks())
}

func printChecks(checks []check) (clean bool) {
	clean = true
	for _, c := range checks {
		if len(c.breaches) == 0 {
			fmt.Println("ok    ", c.name)
			continue
		}
		clean = false
		fmt.Print(c.report(shownBreaches))
	}
	return clean
}

func (r *record) summarise() {
	kinds, starts := map[string]int{}, 0
	for _, f := range r.faults {
		kinds[f.kind]++
	}
	for _, own := range r.runs() {
		starts += len(own)
	}
	if len(r.parts) > 0 {
		fmt.Printf("%d PHP jobs, steps and callbacks were planned.\n", len(r.parts))
	}
	for _, sc := range r.schedules {
		fmt.Printf("The schedule %q had %d ticks and %d jobs.\n", sc.Name, sc.ticks, sc.jobs)
	}
	if r.hooks != nil {
		fmt.Println(r.hooks.summary())
	}
	fmt.Printf("%d jobs, %d runs, %d bundles, %d faults:\n", len(r.jobs), starts, r.bundles, len(r.faults))
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		fmt.Printf("  %4d %s\n", kinds[kind], kind)
	}
	early, late := r.earlyAndLate()
	fmt.Printf("The steady parent went from %d to %d kB, and from %d to %d descriptors.\n", early.residentKB, late.residentKB, early.descriptors, late.descriptors)
}

func (c check) report(most int) string {
	text := fmt.Sprintf("BREACH %s (%d):\n", c.name, len(c.breaches))
	for _, breach := range c.breaches[:min(len(c.breaches), most)] {
		text += "  " + strings.ReplaceAll(breach, "\n", "\n    ") + "\n"
	}
	return text
}

// keepFindings writes the faults, and every breach if the run got as far as reading its rows.
func (r *record) keepFindings(dir string) error {
	var faults, breaches []byte
	for _, f := range r.faults {
		faults = fmt.Appendln(faults, f)
	}
	for _, c := range r.checks() {
		if len(r.jobs) > 0 && len(c.breaches) > 0 {
			breaches = append(breaches, c.report(len(c.breaches))...)
		}
	}
	return errors.Join(os.WriteFile(filepath.Join(dir, "faults"), faults, 0o644), os.WriteFile(filepath.Join(dir, "breaches"), breaches, 0o644))
}

// explain adds to a breach what its cause can be found from: the job's rows, its runs, and the faults near those.
func (r *record) explain(breach string, id uint64, runs ...oneRun) string {
	lines := []string{breach}
	var pools []string
	if job := r.jobs[id]; job != nil {
		pools = slices.Clone(job.claimedBy)
		lines = append(lines, fmt.Sprintf("row    job %d, %s, %s at attempt %d: %s", id, job.handler, job.status, job.attempts, strings.Join(job.history, "; ")))
	}
	for _, run := range runs {
		pools = append(pools, run.start.Pool)
		end := "and wrote no more"
		if run.last.Event != script.Started {
			end = run.last.Event + " at " + stamp(run.last.At)
		}
		lines = append(lines, "run    "+describeEntry(run.start)+", "+end)
	}
	for _, f := range r.faults {
		if slices.ContainsFunc(pools, f.reaches) && f.isNear(runs) {
			lines = append(lines, "fault  "+f.String())
		}
	}
	return strings.Join(lines, "\n")
}

func (f fault) isNear(runs []oneRun) bool {
	return slices.ContainsFunc(runs, func(run oneRun) bool {
		end := run.last.At.Add(lease)
		if run.last.Event == script.Started {
			end = end.Add(2 * lease) // it may have gone on for as long as any job does
		}
		return f.during(run.start.At.Add(-2*time.Second), end)
	})
}

func describeEntry(e script.Entry) string {
	name := fmt.Sprint("job ", e.Job)
	if e.Part != "" {
		name = fmt.Sprintf("%s (job %d)", e.Part, e.Job)
	}
	return fmt.Sprintf("%s %s at %s in process %d of pool %s", name, e.Event, stamp(e.At), e.PID, e.Pool)
}

// stamp is by the machine's clock, as the pools' logs are.
func stamp(moment time.Time) string { return moment.Local().Format("15:04:05.000") }
