// Package e2e tests the real binaries, with real signals, on a private database server.
package e2e

import (
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

var (
	server   *testbed.Server
	binaries testbed.Binaries
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	dir, err := os.MkdirTemp("", "qp-bin")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.Chmod(dir, 0o755); err != nil { // one test runs them as another user
		return err
	}
	if err := testbed.KeepCompiledCode(dir); err != nil {
		return err
	}
	built, _ := debug.ReadBuildInfo()
	detectsRaces := slices.Contains(built.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if binaries, err = testbed.Build(dir, detectsRaces); err != nil {
		return err
	}
	if server, err = testbed.StartServer("--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0"); err != nil {
		return err
	}
	defer server.Close()
	m.Run()
	return nil
}
