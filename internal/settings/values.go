package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/docker/go-units"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/timetext"
)

func into[T any](field *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*field, err = parse(text)
		return err
	}
}

// unlessEmpty lets an empty flag undo a variable.
func unlessEmpty[T any](parse func(string) (*T, error)) func(string) (*T, error) {
	return func(text string) (*T, error) {
		if text == "" {
			return nil, nil
		}
		return parse(text)
	}
}

func text(field *string) func(string) error {
	return into(field, func(text string) (string, error) { return text, nil })
}

func choice(field *string, choices ...string) func(string) error {
	return into(field, func(text string) (string, error) { return Choose(text, choices...) })
}

// Choose returns the choice that text names, in any letter case.
func Choose(text string, choices ...string) (string, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(choices, text) {
		return "", errors.New("want one of " + strings.Join(choices, ", "))
	}
	return text, nil
}

func parseLevel(text string) (level slog.Level, err error) {
	name, err := Choose(text, "debug", "info", "warn", "error")
	if err != nil {
		return level, err
	}
	err = level.UnmarshalText([]byte(name))
	return level, err
}

func parseIsolation(text string) (sites.Isolation, error) {
	name, err := Choose(text, string(sites.Auto), string(sites.PerJob), string(sites.PerWorker))
	return sites.Isolation(name), err
}

func toggle(field *bool) func(string) error { return into(field, ParseSwitch) }

// ParseSwitch reads on or off, in any of their spellings.
func ParseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "1", "true", "on", "yes":
		return true, nil
	case "", "0", "false", "off", "no":
		return false, nil
	}
	return false, errors.New("want on or off")
}

func count(field *int, least, most int) func(string) error {
	return into(field, func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("want a whole number from %d to %d", least, most)
		}
		return n, nil
	})
}

func duration(field *time.Duration, unit, least time.Duration) func(string) error {
	return into(field, func(text string) (time.Duration, error) {
		d, err := timetext.Parse(text, unit)
		if err == nil && d < least {
			err = fmt.Errorf("want at least %s", least)
		}
		return d, err
	})
}

// size reads bytes. As in the plugin a bare number is megabytes, and those are binary.
func size(field *int64, least int64) func(string) error {
	return into(field, func(text string) (int64, error) {
		text = strings.ToLower(text)
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "m"
		} else if strings.HasSuffix(text, "i") {
			text += "b" // as Kubernetes writes it
		}
		bytes, err := units.RAMInBytes(text)
		if err != nil || bytes < least || bytes > units.PiB {
			return 0, errors.New("want a size such as 512MiB or 2G, or a number of megabytes")
		}
		return bytes, nil
	})
}

func queues(field *[]string) func(string) error {
	return into(field, func(text string) (names []string, err error) {
		for name := range strings.SplitSeq(text, ",") {
			name = strings.TrimSpace(name)
			if utf8.RuneCountInString(name) > 64 || !utf8.ValidString(name) {
				return nil, errors.New("a queue's name is UTF-8 of at most 64 characters")
			}
			if name != "" && !slices.ContainsFunc(names, func(other string) bool { return jobs.Fold(other) == jobs.Fold(name) }) {
				names = append(names, name)
			}
			if len(names) > 64 {
				return nil, errors.New("a pool serves at most 64 queues")
			}
		}
		if len(names) == 0 {
			return nil, errors.New("want at least one queue")
		}
		return names, nil
	})
}

func label(field *string) func(string) error {
	return into(field, func(text string) (string, error) {
		if text == "" || utf8.RuneCountInString(text) > 64 || !utf8.ValidString(text) {
			return "", errors.New("want a name of 1 to 64 characters")
		}
		return text, nil
	})
}

func address(field *string) func(string) error {
	return into(field, func(text string) (string, error) {
		if _, _, err := net.SplitHostPort(text); err != nil && text != "" {
			return "", errors.New("want host:port, such as :9090 or 127.0.0.1:9090")
		}
		return text, nil
	})
}

var plainName = regexp.MustCompile(`^[\w$-]{0,64}$`)

func parseIdentifier(text string) (string, error) {
	if !plainName.MatchString(text) {
		return "", errors.New("want at most 64 letters, digits and underscores")
	}
	return text, nil
}

func identifier(field *string) func(string) error { return into(field, parseIdentifier) }

// parseTablePrefix ends a prefix in exactly one underscore, as the plugin does.
func parseTablePrefix(text string) (string, error) {
	if text != "" {
		text = strings.TrimRight(text, "_") + "_"
	}
	return parseIdentifier(text)
}

func parseBudgets(text string) (map[string]int64, error) {
	budgets := map[string]int64{}
	for _, field := range listItems(text) {
		name, number, _ := strings.Cut(field, "=")
		budget, err := strconv.ParseInt(strings.TrimSpace(number), 10, 32)
		name = strings.TrimSpace(name)
		if err != nil || budget < 0 || name == "" {
			return nil, errors.New("want names and whole numbers, such as a=20,b=8")
		}
		if budget > 0 { // the plugin takes zero for no budget
			budgets[jobs.Fold(name)] = budget
		}
	}
	return budgets, nil
}
