package doctor

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/printable"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
)

// This file finds the crontab lines that start the site's own runners. It names a line only if the pool does all
// that the runner did, since a line that is removed in error leaves jobs with no runner at all.

// takeover is the work that the pool takes from a site's own runners.
type takeover struct {
	// runners is as a source's description has them.
	runners []string
	queues  []string
	// root is the folder of WordPress, and addresses is the sites that the pool serves.
	root      string
	addresses []string
	isNetwork bool
	// servesAllSites says that a command which names no site, and so may be for any, is covered.
	servesAllSites bool
}

// takeoverOf must follow the listing of a network's sites.
func takeoverOf(t *discovery.Target) takeover {
	if t.Site == nil || t.Site.Path == "" {
		return takeover{}
	}
	over := takeover{queues: t.Settings.Queues, root: t.Site.Path, isNetwork: t.Hello.SiteInNetwork != "" || t.Network != nil}
	for _, d := range operator.Sources.Among(t.Sources) {
		over.runners = append(over.runners, d.OwnRunners...)
	}
	if t.Network == nil {
		over.servesAllSites = !over.isNetwork
		over.addresses = []string{bareAddress(t.Site.Address.SiteURL), bareAddress(t.Site.Address.Home), bareAddress(t.Hello.SiteInNetwork)}
		return over
	}
	over.servesAllSites = !slices.ContainsFunc(t.Network.Sites, func(site roster.Site) bool { return !site.IsSelected })
	for _, site := range roster.Served(t.Network.Sites) {
		over.addresses = append(over.addresses, bareAddress(site.URL))
	}
	return over
}

func (e *Exam) crontabSteps() (steps []Step) {
	for _, line := range e.crontab {
		if !slices.ContainsFunc(line.Commands(), e.takeover.covers) {
			continue
		}
		where := line.File
		if where == "" {
			where = "the crontab of " + line.User + " (`sudo crontab -e -u " + shellWord(line.User) + "`)"
		}
		what := "Remove from " + where + " what starts the site's own runners, and keep any other command on the same line."
		if len(steps) == 0 || steps[len(steps)-1].What != what {
			steps = append(steps, step(what))
		}
		last := &steps[len(steps)-1]
		last.Lines = append(last.Lines, line.Schedule+" "+e.takeover.abridge(line.Script))
	}
	return steps
}

// plainWord matches what shows where a runner is started.
var plainWord = regexp.MustCompile(`^(cd|&&|\|\||--(path|url|queue)=.*)$`)

// abridge keeps only the words that start a runner, since any other may be a password.
func (t takeover) abridge(script string) string {
	var kept []string
	words, ofRunners := strings.Fields(script), strings.Fields(strings.Join(t.runners, " "))
	for i, word := range words {
		word, _, _ = strings.Cut(strings.Trim(word, `'";`), "?")
		name := path.Base(word)
		isProgram := isPHP(name) || isWPCLI(name) || isClient(name)
		if !isProgram && !plainWord.MatchString(word) && !slices.Contains(ofRunners, name) && (i == 0 || words[i-1] != "cd") {
			word = "…"
		}
		kept = append(kept, printable.WithoutPasswords(word))
	}
	return strings.Join(slices.Compact(kept), " ")
}
