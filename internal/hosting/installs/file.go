// Package installs says which WordPress installs a host serves, as whom, and with which settings.
package installs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/queuety-pool/queuety-pool/internal/linux/account"
	"github.com/queuety-pool/queuety-pool/internal/nearmiss"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

// This file reads the host's file.

// largestFile has room for ten thousand sites.
const largestFile = 1 << 20

// Entry is the defaults, or an item of the sites.
type Entry struct {
	// Path is a pattern, and Origin says where it was given.
	Path, Origin string
	// Flags is by their names, without dashes.
	Flags, Variables map[string]string
	// Skip is nil unless it is given.
	Skip *bool
}

// over returns the entry with what it leaves to an earlier one.
func (e Entry) over(earlier Entry) Entry {
	merged := func(before, after map[string]string) map[string]string {
		all := map[string]string{}
		maps.Copy(all, before)
		maps.Copy(all, after)
		return all
	}
	e.Flags, e.Variables, e.Skip = merged(earlier.Flags, e.Flags), merged(earlier.Variables, e.Variables), cmp.Or(e.Skip, earlier.Skip)
	return e
}

// readFile refuses one that another user could have written, since it says whose code runs as whom.
func readFile(name string) (Plan, error) {
	if err := account.WithID(os.Geteuid(), os.Getegid()).CheckSoleWriter(name); err != nil {
		return Plan{}, fmt.Errorf("%s is refused, since %w", name, err)
	}
	text, err := discovery.ReadText(name, largestFile)
	if err != nil {
		return Plan{}, err
	}
	return parse(name, text)
}

// parser names each fault by its line.
type parser struct{ file string }

func (p parser) place(node *yaml.Node) string { return fmt.Sprintf("%s, line %d", p.file, node.Line) }

func (p parser) fault(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s: %s", p.place(node), fmt.Sprintf(format, args...))
}

func parse(name, text string) (plan Plan, err error) {
	var document, second yaml.Node
	p, decoder := parser{name}, yaml.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return plan, nil
	} else if err != nil {
		inPlainWords := strings.NewReplacer("yaml: ", "", "found character that cannot start any token", "indent with spaces, and quote a value that begins with @, % or `")
		return plan, fmt.Errorf("%s: %s", name, inPlainWords.Replace(err.Error()))
	}
	if !errors.Is(decoder.Decode(&second), io.EOF) {
		return plan, fmt.Errorf("%s has more than one document; remove the --- between them", name)
	}
	err = p.eachPair(document.Content[0], "defaults and sites", func(key, value *yaml.Node) (err error) {
		switch keyName(key) {
		case "defaults":
			plan.Defaults, err = p.entry(value, false)
		case "sites":
			plan.Entries, err = p.sites(value)
		default:
			err = p.unknown(key, []string{"defaults", "sites"})
		}
		return err
	})
	return plan, err
}

// keyName lets a key be written as a flag or a variable is.
func keyName(key *yaml.Node) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimLeft(strings.TrimSpace(key.Value), "-"), "_", "-"))
}

func isNothing(node *yaml.Node) bool { return node.Tag == "!!null" }

func (p parser) eachPair(node *yaml.Node, keys string, take func(key, value *yaml.Node) error) error {
	if node = cmp.Or(node.Alias, node); node.Kind != yaml.MappingNode && !isNothing(node) {
		return p.fault(node, "want %s, each followed by a colon and a space", keys)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		if seen[keyName(pair[0])] {
			return p.fault(pair[0], "%.80q is given twice", pair[0].Value)
		}
		seen[keyName(pair[0])] = true
		if err := take(pair[0], cmp.Or(pair[1].Alias, pair[1])); err != nil {
			return err
		}
	}
	return nil
}

func (p parser) unknown(key *yaml.Node, known []string) error {
	if meant := nearmiss.Of(keyName(key), known); meant != "" {
		return p.fault(key, "%.80q is no key here; did you mean %s?", key.Value, meant)
	}
	return p.fault(key, "%.80q is no key here; want one of %s", key.Value, strings.Join(known, ", "))
}

func (p parser) sites(list *yaml.Node) (entries []Entry, err error) {
	if list.Kind != yaml.SequenceNode && !isNothing(list) {
		return nil, p.fault(list, "want a list of sites, each after a dash, as in `- path: /var/www/*/htdocs`")
	}
	for _, item := range list.Content {
		entry := Entry{Path: strings.TrimSpace(item.Value), Origin: p.place(item)}
		if item.Kind != yaml.ScalarNode {
			if entry, err = p.entry(item, true); err != nil {
				return nil, err
			}
		}
		if err := checkPattern(entry.Path); err != nil {
			return nil, p.fault(item, "%v", err)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// notForOneSite has the pool's flags that the file refuses, each with what to do.
var notForOneSite = map[string]string{
	"workers": "an idle site has no worker; give max-workers", "min-workers": "an idle site has no worker; give max-workers",
	"listen": "give it to the host", "heartbeat": "give it to the host", "log-format": "give it to the host", "log-level": "give it to the host",
	"control": "the host has its own socket", "once": "a host goes on", "bootstrap": "a host serves only WordPress",
}

func (p parser) entry(node *yaml.Node, isSite bool) (Entry, error) {
	entry, known := Entry{Origin: p.place(node), Flags: map[string]string{}, Variables: map[string]string{}}, []string{"env", "skip"}
	for _, d := range settings.Definitions(operator.Sources) {
		if flag := d.Flag(); flag != "" && notForOneSite[flag] == "" && (isSite || d.Name != settings.Path) {
			known = append(known, flag)
		}
	}
	err := p.eachPair(node, "settings such as max-workers", func(key, value *yaml.Node) (err error) {
		switch name := keyName(key); {
		case notForOneSite[name] != "":
			return p.fault(key, "%s is no setting of a site: %s", name, notForOneSite[name])
		case !slices.Contains(known, name):
			return p.unknown(key, known)
		case name == "env":
			return p.variables(value, entry.Variables)
		case name == "skip":
			entry.Skip, err = p.toggle(value)
		case name == "path":
			entry.Path, err = p.scalar(value)
		default:
			entry.Flags[name], err = p.flag(name, key, value)
		}
		return err
	})
	return entry, err
}

func (p parser) scalar(node *yaml.Node) (string, error) {
	if node = cmp.Or(node.Alias, node); node.Kind != yaml.ScalarNode || isNothing(node) {
		return "", p.fault(node, "want one value here")
	}
	return strings.TrimSpace(node.Value), nil
}

func (p parser) toggle(node *yaml.Node) (*bool, error) {
	isOn, err := settings.ParseSwitch(strings.TrimSpace(node.Value))
	if err != nil || node.Value == "" {
		return nil, p.fault(node, "want true or false")
	}
	return &isOn, nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (p parser) variables(node *yaml.Node, into map[string]string) error {
	return p.eachPair(node, "the names of variables", func(key, value *yaml.Node) error {
		if !variableName.MatchString(key.Value) || value.Kind != yaml.ScalarNode {
			return p.fault(key, "want a variable's name, and one value")
		}
		for _, d := range settings.Definitions(operator.Sources) {
			if d.Variable() == key.Value && d.Flag() != "" {
				return p.fault(key, "give %s as the key %s, outside env", key.Value, d.Flag())
			}
		}
		if _, err := Settings(nil, map[string]string{key.Value: value.Value}); err != nil {
			return p.fault(key, "%v", err)
		}
		into[key.Value] = value.Value
		return nil
	})
}

// flag spells a list or a map as the flag takes it, and checks the value.
func (p parser) flag(name string, key, value *yaml.Node) (string, error) {
	parts := []*yaml.Node{value}
	if value.Kind != yaml.ScalarNode && settings.IsListFlag(name) {
		parts = value.Content
	}
	var text strings.Builder
	for i, part := range parts {
		word, err := p.scalar(part)
		if err != nil {
			return "", err
		}
		if isValueOfPair := value.Kind == yaml.MappingNode && i%2 == 1; isValueOfPair {
			text.WriteByte('=')
		} else if i > 0 {
			text.WriteByte(',')
		}
		if text.WriteString(word); text.Len() > largestFile {
			return "", p.fault(key, "it is longer than %d bytes", largestFile)
		}
	}
	if _, err := Settings(map[string]string{name: text.String()}, nil); err != nil {
		return "", p.fault(key, "%s", strings.TrimPrefix(err.Error(), "--"))
	}
	return text.String(), nil
}
