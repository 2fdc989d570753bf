package crontab

import (
	"io"
	"maps"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// This file works out what a line would run, and where, without running any of it.

// Unknown stands for text that only running the line would give. It is in no path or address.
const Unknown = "\uFFFD"

// Command is a program and its arguments, as the shell would pass them.
type Command struct {
	Dir   string
	Words []string
}

// Path says what a word of the command means as a path.
func (c Command) Path(word string) string {
	if filepath.IsAbs(word) || strings.HasPrefix(word, Unknown) {
		return word
	}
	return filepath.Join(c.Dir, word)
}

// Commands lists those of the line, whatever their conditions. A line that is no shell has none.
func (l Line) Commands() []Command {
	s := shell{variables: map[string]string{}}
	if owner, err := user.Lookup(l.User); err == nil {
		s.variables["HOME"] = owner.HomeDir
	}
	maps.Copy(s.variables, l.variables)
	s.dir = s.variable("HOME")
	return s.read(l.Script)
}

type shell struct {
	dir       string
	variables map[string]string
}

func (s *shell) subshell() *shell { return &shell{s.dir, maps.Clone(s.variables)} }

func (s *shell) variable(name string) string {
	value, isSet := s.variables[name]
	isAskedByTheLibrary := name == "IFS" || strings.HasPrefix(name, "HOME ") // the second is for ~user, which it then looks up
	if !isSet && !isAskedByTheLibrary {
		return Unknown
	}
	return value
}

func (s *shell) read(script string) []Command {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	return s.follow(file)
}

func (s *shell) follow(top syntax.Node) (commands []Command) {
	syntax.Walk(top, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Subshell:
			commands = append(commands, s.subshell().follow(&syntax.Block{Stmts: node.Stmts})...)
		case *syntax.CallExpr:
			commands = append(commands, s.call(node)...)
		default:
			return true
		}
		return false
	})
	return commands
}

// takeScripts is the programs whose -c is followed by more shell.
var takeScripts = []string{"sh", "bash", "dash", "zsh", "su", "runuser", "flock"}

func (s *shell) call(call *syntax.CallExpr) []Command {
	config := &expand.Config{Env: expand.FuncEnviron(s.variable), CmdSubst: func(out io.Writer, _ *syntax.CmdSubst) error {
		_, err := io.WriteString(out, Unknown)
		return err
	}}
	words, err := expand.Fields(config, call.Args...)
	if err != nil {
		return nil
	}
	for _, set := range call.Assigns {
		s.variables[set.Name.Value], _ = expand.Literal(config, set.Value)
	}
	command := Command{s.dir, words}
	if len(words) > 0 && words[0] == "cd" {
		s.dir = command.Path(append(words, s.variable("HOME"))[1])
		return nil
	}
	option := slices.IndexFunc(words, func(word string) bool { return word == "-c" || word == "-lc" })
	if option < 0 || option == len(words)-1 || !slices.ContainsFunc(words[:option], isAmong(takeScripts)) {
		return []Command{command}
	}
	if command.isElsewhere() {
		return nil
	}
	return s.subshell().read(words[option+1])
}

func isAmong(programs []string) func(string) bool {
	return func(word string) bool { return slices.Contains(programs, filepath.Base(word)) }
}

var (
	wrappers = []string{"chronic", "cronic", "env", "exec", "flock", "ionice", "nice", "nohup", "run-one", "runuser", "setsid", "sudo", "time", "timeout", "xargs"}
	remotes  = []string{"chroot", "docker", "docker-compose", "kubectl", "lxc", "podman", "ssh"}
)

func (c Command) isElsewhere() bool { return slices.ContainsFunc(c.Words, isAmong(remotes)) }

// From returns the words from the program on, if the command runs that on this machine, by itself or through the likes of nice.
func (c Command) From(isProgram func(name string) bool) []string {
	at := slices.IndexFunc(c.Words, func(word string) bool { return isProgram(filepath.Base(word)) })
	if at < 0 || (at > 0 && !isAmong(wrappers)(c.Words[0])) || c.isElsewhere() {
		return nil
	}
	return c.Words[at:]
}
