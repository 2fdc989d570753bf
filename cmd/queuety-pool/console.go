package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/console"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

const (
	passwordVariable = "QUEUETY_CONSOLE_PASSWORD"
	longestPassword  = 1024
)

func consoleCommand() *cobra.Command {
	cmd := withNetwork(withSources(&cobra.Command{Use: "console", Short: "Serve the operator's site, and print its link", Args: exactly(0)}))
	sources := cmd.Flags().Lookup("sources")
	sources.DefValue, sources.Usage = "", sources.Usage+" (default: all, unless the database is given)"
	return asConsole(cmd, func(cmd *cobra.Command, listener net.Listener, password string) error {
		return onQueue(func(ctx context.Context, s *session) error {
			config := s.consoleConfig()
			config.Password = password
			return announceAndServe(ctx, console.New(listener, config), s.log)
		})(cmd, nil)
	})
}

// asConsole reads no QUEUETY_LISTEN, which beside a pool is that pool's address.
func asConsole(cmd *cobra.Command, run func(cmd *cobra.Command, listener net.Listener, password string) error) *cobra.Command {
	address := cmd.Flags().String("listen", "127.0.0.1:0", "the `ADDR` to serve on; any but loopback needs a password")
	passwordFile := cmd.Flags().String("password-file", "", "a `FILE` that holds the password (default: "+passwordVariable+"_FILE, else "+passwordVariable+")")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		password, err := readPassword(*passwordFile)
		if err != nil {
			return err
		}
		listener, err := bindConsole(strings.TrimSpace(*address), password)
		if err != nil {
			return err
		}
		return run(cmd, listener, password)
	}
	return cmd
}

// readPassword must come before begin, which takes it out of the environment.
func readPassword(file string) (string, error) {
	password := strings.TrimSpace(os.Getenv(passwordVariable))
	file = strings.TrimSpace(cmp.Or(file, os.Getenv(passwordVariable+"_FILE")))
	if file == "" {
		return password, nil
	}
	text, err := discovery.ReadText(file, longestPassword)
	if err != nil {
		return "", settings.Errorf("read the password: %w", err)
	}
	password = strings.TrimSpace(text)
	if password == "" || strings.ContainsAny(password, "\r\n") {
		return "", settings.Errorf("%s must hold one password, on one line", file)
	}
	return password, nil
}

func bindConsole(address, password string) (net.Listener, error) {
	listener, err := console.Bind(address, password)
	if errors.Is(err, console.ErrNeedsPassword) {
		return nil, settings.Errorf("--listen is %.80q: %w; give --password-file or %s", address, err, passwordVariable)
	}
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return listener, nil
}

func (s *session) consoleConfig() console.Config {
	return console.Config{
		Title: s.DB.Name(), Apply: s.apply, ParseMoment: parseMoment, Log: s.log, Scope: s.Scope(),
		ListSites: func(ctx context.Context) (operator.Scope, error) {
			all, err := s.Network.Roster.Read(ctx)
			return s.ScopeOfServed(all), err
		},
	}
}

type servable interface {
	Link() string
	Serve(context.Context) error
}

func announceAndServe(ctx context.Context, site servable, log *slog.Logger) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := say("%s", site.Link()); err != nil {
		return err
	}
	log.Info("the console is serving; open the link that it has printed")
	return site.Serve(ctx)
}
