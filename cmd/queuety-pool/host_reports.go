package main

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/command/doctor"
	"github.com/queuety-pool/queuety-pool/internal/command/render"
	"github.com/queuety-pool/queuety-pool/internal/hosting"
	"github.com/queuety-pool/queuety-pool/internal/hosting/consoles"
	"github.com/queuety-pool/queuety-pool/internal/hosting/installs"
	"github.com/queuety-pool/queuety-pool/internal/operator/console"
	"github.com/queuety-pool/queuety-pool/internal/operator/printable"
	"github.com/queuety-pool/queuety-pool/internal/settings"
)

func hostStatusCommand() *cobra.Command {
	return withFormat(&cobra.Command{Use: "status", Short: "Say how each of a running host's sites is", Args: exactly(0), RunE: hostStatus})
}

func hostStatus(cmd *cobra.Command, _ []string) error {
	in, err := beginHost(cmd, true)
	if err != nil {
		return err
	}
	defer in.flushLog()
	format, err := formatOf(cmd)
	if err != nil {
		return err
	}
	status, err := hosting.Ask(in.state)
	if err != nil {
		return err
	}
	for _, complaint := range status.Complaints {
		fmt.Fprintln(os.Stderr, "Warning:", printable.Text(complaint))
	}
	rows := render.Structs(status.Sites)
	for i, site := range status.Sites {
		rows.Cells[i][slices.Index(rows.Columns, "attention")] = len(site.Attention)
	}
	if format != render.Table {
		return rows.Print(os.Stdout, format)
	}
	if err := rows.Without("problem", "attention", "queued_s").Print(os.Stdout, format); err != nil {
		return err
	}
	for _, site := range status.Sites {
		for _, trouble := range site.Trouble() {
			_ = say("%s: %s", site.Site, strings.Join(strings.Fields(trouble), " "))
		}
	}
	return say("%d of %d workers are busy.", status.Held, status.Workers)
}

// sitesMeant is those that were given, or else the running host's.
func (in *hostInvocation) sitesMeant() installs.Given {
	given := in.given
	if status, err := hosting.Ask(in.state); given.IsEmpty() && err == nil {
		given.Find, given.File = status.Given.Find, status.Given.File
		given.Flags[settings.PHP.Flag()] = cmp.Or(given.Flags[settings.PHP.Flag()], status.PHP)
		maps.DeleteFunc(given.Flags, func(_, value string) bool { return value == "" })
	}
	return orDefault(given)
}

func hostDoctorCommand() *cobra.Command {
	return withFormat(&cobra.Command{Use: "doctor [PATH...]", Short: "Check each site as its owner, and list the steps to move it to the host", RunE: hostDoctor})
}

func hostDoctor(cmd *cobra.Command, paths []string) error {
	in, err := beginHost(cmd, true)
	if err != nil {
		return err
	}
	defer in.flushLog()
	format, err := formatOf(cmd)
	if err != nil {
		return err
	}
	plan, err := in.sitesMeant().Read()
	if err != nil {
		return err
	}
	for i, path := range paths {
		paths[i], _ = filepath.Abs(strings.TrimSpace(path))
	}
	exams, err := doctor.ExamineHost(cmd.Context(), plan, in.state, paths, in.log)
	if err != nil {
		return err
	}
	if err := printHostExams(exams, format); err != nil {
		return err
	}
	if failed := len(slices.DeleteFunc(exams, func(e doctor.SiteExam) bool { return e.Result() != doctor.Fail })); failed > 0 {
		return fmt.Errorf("the host could not run the jobs of %d sites", failed)
	}
	return nil
}

// printHostExams leaves what is well out of a table, since a host has many sites.
func printHostExams(exams []doctor.SiteExam, format string) error {
	rows := render.Rows{Columns: []string{"site", "check", "result", "detail"}, Data: exams}
	var steps []doctor.Step
	for _, e := range exams {
		isBrief := format == render.Table && e.Site != "" && len(exams) > 2
		for _, f := range e.Findings {
			if !isBrief || f.Result != doctor.OK {
				rows.Cells = append(rows.Cells, []any{e.Site, f.Check, f.Result, f.Detail})
			}
		}
		if isBrief && e.Result() == doctor.OK {
			rows.Cells = append(rows.Cells, []any{e.Site, "all", doctor.OK, ""})
		}
		for _, step := range e.Steps {
			if e.Site != "" {
				step.What = e.Site + ": " + step.What
			}
			steps = append(steps, step)
		}
	}
	err := rows.Print(os.Stdout, format)
	if format == render.Table && len(steps) > 0 {
		printSteps(steps)
	}
	return err
}

func hostConsoleCommand() *cobra.Command {
	return asConsole(&cobra.Command{Use: "console", Short: "Serve the operator's site for all sites, and print its link", Args: exactly(0)}, hostConsole)
}

func hostConsole(cmd *cobra.Command, listener net.Listener, password string) error {
	in, err := beginHost(cmd, false)
	if err != nil {
		return err
	}
	defer in.flushLog()
	given := in.sitesMeant()
	if _, err := given.Read(); err != nil {
		return err
	}
	ofSites, err := consoles.New(in.state, given, in.log)
	if err != nil {
		return err
	}
	defer ofSites.Close()
	machine, _ := os.Hostname()
	site := console.NewHost(listener, console.HostConfig{Password: password, Title: machine, View: ofSites.View, Dial: ofSites.Dial, Log: in.log})
	return announceAndServe(cmd.Context(), site, in.log)
}
