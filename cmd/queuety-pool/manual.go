package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// manualCommand is for make install and the packages.
func manualCommand() *cobra.Command {
	return &cobra.Command{Use: "manual DIR", Short: "Write a manual page for each command", Hidden: true, Args: exactly(1), RunE: writeManual}
}

const manualsEnd = `

Run "queuety-pool doctor" in a site's directory to check the setup, and to see the steps that start a service for it.
TERM lets every running job finish, and HUP replaces the workers.
The exit status is 2 for a wrong setting or usage, and 1 for any other failure.

The full manual is in /usr/share/doc/queuety-pool, or in docs of the source.`

func writeManual(cmd *cobra.Command, args []string) error {
	root := cmd.Root()
	root.Long += manualsEnd
	root.DisableAutoGenTag = true
	escapeForMarkdown(root)
	if err := os.MkdirAll(args[0], 0o755); err != nil {
		return err
	}
	return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "queuety-pool " + root.Version, Manual: "queuety-pool"}, args[0])
}

// escapeForMarkdown keeps the help's wildcards, since the pages are made from Markdown.
func escapeForMarkdown(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { flag.Usage = strings.ReplaceAll(flag.Usage, "*", `\*`) })
	for _, sub := range cmd.Commands() {
		escapeForMarkdown(sub)
	}
}
