package doctor

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/linux/crontab"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

// This file judges one command of a crontab: does it start a runner that the pool replaces, for this site, and nothing more?

var (
	isWPCLI  = regexp.MustCompile(`^wp(-cli)?(\.phar)?$`).MatchString
	isPHP    = regexp.MustCompile(`^(ea-|ls)?php[\d.]*(-cli|-cgi)?$`).MatchString
	isClient = regexp.MustCompile(`^(curl|wget|lynx|GET)$`).MatchString
	// sendsData matches the options of curl and wget that give a request a body.
	sendsData = regexp.MustCompile(`^(-d$|-d.*=|-F|--data|--form|--json|--post-)`).MatchString
	// isPlainQuery matches what only defeats a cache. Some plugins run jobs of their own at wp-cron.php, on their own parameters.
	isPlainQuery = regexp.MustCompile(`^(&?(doing_wp_cron(=[^&]*)?|(\w+=)?` + crontab.Unknown + `|\d+))*$`).MatchString
)

func (t takeover) covers(command crontab.Command) bool {
	if words := command.From(isClient); words != nil {
		return t.coversRequest(words[1:])
	}
	if words := command.From(isWPCLI); words != nil {
		return t.coversWPCLI(command, words[1:])
	}
	words := command.From(isPHP)
	if program := slices.IndexFunc(words, func(word string) bool { return isWPCLI(path.Base(word)) }); program >= 0 {
		return t.coversWPCLI(command, words[program+1:])
	}
	return t.coversScript(command, words)
}

func (t takeover) isRunnersScript(file string) bool {
	return slices.Contains(t.runners, path.Base(file))
}

func (t takeover) coversScript(command crontab.Command, words []string) bool {
	at := slices.IndexFunc(words, t.isRunnersScript)
	return at >= 0 && t.servesAllSites && !slices.Contains(words, "-l") && isPlainQuery(strings.Join(words[at+1:], "&")) &&
		discovery.IsSameFolder(path.Dir(command.Path(words[at])), t.root)
}

func (t takeover) coversRequest(arguments []string) bool {
	var host string
	for _, word := range arguments {
		if _, name, isHeader := strings.Cut(strings.ToLower(word), "host: "); isHeader {
			host = name
		}
	}
	isOurs := func(word string) bool {
		address := parseAddress(word)
		if host != "" {
			address.Host = host
		}
		return t.isRunnersScript(address.Path) && isPlainQuery(address.RawQuery) && t.isAddress(address.Host+path.Dir(address.Path))
	}
	doesMore := func(word string) bool { return sendsData(word) || (strings.Contains(word, "://") && !isOurs(word)) }
	return slices.ContainsFunc(arguments, isOurs) && !slices.ContainsFunc(arguments, doesMore)
}

func (t takeover) coversWPCLI(command crontab.Command, arguments []string) bool {
	var names []string
	options := map[string]string{}
	for _, word := range arguments {
		if name, value, _ := strings.Cut(word, "="); strings.HasPrefix(name, "--") {
			options[name] = value
		} else {
			names = append(names, word)
		}
	}
	has := func(option string) bool { _, is := options[option]; return is }
	startsRunner := slices.ContainsFunc(t.runners, func(runner string) bool {
		name, option, needsOption := strings.Cut(runner, " --")
		return name == strings.Join(names, " ") && (!needsOption || has("--"+option))
	})
	if !startsRunner || has("--ssh") || has("--http") || !t.servesQueues(options["--queue"]) {
		return false
	}
	root := command.Path(options["--path"])
	if !has("--path") && discovery.IsSameFolder(root, root) { // a folder that exists, from which WP-CLI searches
		root = discovery.RootFrom(root)
	}
	namesServedSite := t.isAddress(options["--url"]) && !has("--network")
	// Outside a network too, wp-config.php may choose its database by the host.
	namesNoOther := t.isNetwork || !has("--url") || strings.Contains(options["--url"], crontab.Unknown)
	return discovery.IsSameFolder(root, t.root) && (namesServedSite || (t.servesAllSites && namesNoOther))
}

func (t takeover) servesQueues(list string) bool {
	for queue := range strings.SplitSeq(list, ",") {
		if queue != "" && !slices.ContainsFunc(t.queues, func(served string) bool { return strings.EqualFold(served, queue) }) {
			return false
		}
	}
	return true
}

func (t takeover) isAddress(word string) bool {
	address := bareAddress(word)
	return address != "" && slices.Contains(t.addresses, address)
}

// bareAddress drops what may differ between two URLs of a site: the scheme, a login, www and the query.
func bareAddress(word string) string {
	address := parseAddress(strings.ToLower(word))
	return strings.TrimRight(strings.TrimPrefix(address.Host, "www.")+address.Path, "/")
}

// parseAddress takes a URL with or without its scheme. What is none gives an empty one.
func parseAddress(word string) *url.URL {
	if !strings.Contains(word, "://") {
		word = "//" + word
	}
	if address, err := url.Parse(word); err == nil {
		return address
	}
	return &url.URL{}
}
