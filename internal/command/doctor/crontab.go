package doctor

import (
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/linux/crontab"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
)

// This file finds the crontab lines that start the site's own runners. It names a line only if the pool does all
// that the runner did, since a line that is removed in error leaves jobs with no runner at all.

// takeover is the work that the pool takes from a site's own runners.
type takeover struct {
	// runners is words of their commands, such as "cron event run".
	runners []string
	queues  []string
	// folders is where a command for the site is run, and addresses is the sites that the pool serves.
	folders, addresses []string
	isNetwork          bool
	// servesAllSites says that a command which names no site, and so may be for any, is covered.
	servesAllSites bool
}

// takeoverOf must follow the listing of a network's sites.
func takeoverOf(t *discovery.Target) takeover {
	if t.Site == nil || t.Site.Path == "" {
		return takeover{}
	}
	over := takeover{queues: t.Settings.Queues, folders: []string{t.Site.Path}, isNetwork: t.Hello.SiteInNetwork != "" || t.Network != nil}
	if strings.HasPrefix(t.Site.Path, t.Site.Dir+"/") && t.Settings.Path == "" {
		over.folders = append(over.folders, t.Site.Dir) // a project that has WordPress in a subdirectory
	}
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
		if !e.takeover.covers(line) {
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
		last.Lines = append(last.Lines, line.Text)
	}
	return steps
}

func (t takeover) covers(line crontab.Line) bool {
	words := strings.FieldsFunc(line.Text, func(r rune) bool { return strings.ContainsRune(" \t'\"`;&|()<>", r) })
	startsRunner := slices.ContainsFunc(t.runners, func(runner string) bool { return strings.Contains(strings.Join(words, " "), runner) })
	if !startsRunner || !t.servesQueues(optionIn(words, "queue")) {
		return false
	}
	isOurFolder := func(word string) bool { return t.isFolder(word, line.User) }
	inOurFolder := slices.ContainsFunc(words, isOurFolder)
	if path := optionIn(words, "path"); path != "" && path != "." {
		inOurFolder = isOurFolder(path)
	}
	if url := optionIn(words, "url"); url != "" && t.isNetwork {
		return inOurFolder && (t.servesAllSites || t.isAddress(url))
	}
	return (inOurFolder && t.servesAllSites) || t.isRequested(words)
}

// isRequested reports whether the words request a script of one of the sites, by its URL or with its name in a header.
func (t takeover) isRequested(words []string) bool {
	for i, word := range words {
		isScript, isHostHeader := strings.Contains(word, ".php"), i > 0 && strings.EqualFold(words[i-1], "host:")
		if (isScript || isHostHeader) && t.isAddress(word) {
			return true
		}
	}
	return false
}

func (t takeover) servesQueues(list string) bool {
	for queue := range strings.SplitSeq(list, ",") {
		if queue != "" && !slices.ContainsFunc(t.queues, func(served string) bool { return strings.EqualFold(served, queue) }) {
			return false
		}
	}
	return true
}

// optionIn returns the value of one of WP-CLI's options. One in quotes has become the next word.
func optionIn(words []string, name string) string {
	for i, word := range words {
		value, isOption := strings.CutPrefix(word, "--"+name+"=")
		if isOption && value == "" && i+1 < len(words) {
			return words[i+1]
		}
		if isOption {
			return value
		}
	}
	return ""
}

func (t takeover) isAddress(word string) bool {
	address := bareAddress(word)
	return address != "" && slices.Contains(t.addresses, address)
}

// bareAddress drops what may differ between two URLs of a site: the scheme, a login, www, a script and the query.
func bareAddress(url string) string {
	url, _, _ = strings.Cut(strings.ToLower(url), "?")
	if _, rest, hasScheme := strings.Cut(url, "://"); hasScheme {
		url = rest
	}
	url = url[strings.LastIndex(url, "@")+1:]
	return strings.TrimRight(withoutScript(strings.TrimPrefix(url, "www.")), "/")
}

func withoutScript(path string) string {
	if strings.HasSuffix(path, ".php") {
		return path[:strings.LastIndex(path, "/")+1]
	}
	return path
}

// isFolder reports whether the word is one of the site's folders, or a script in it. Cron starts a command in its user's home.
func (t takeover) isFolder(word, owner string) bool {
	path := withoutScript(word)
	if path == "" || path == "./" {
		return false
	}
	if entry, err := user.Lookup(owner); err == nil && !filepath.IsAbs(path) {
		path = filepath.Join(entry.HomeDir, strings.NewReplacer("~/", "", "$HOME/", "", "${HOME}/", "").Replace(path))
	}
	return filepath.IsAbs(path) && slices.ContainsFunc(t.folders, func(folder string) bool { return discovery.IsSameFolder(folder, path) })
}
