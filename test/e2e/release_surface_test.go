package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// Both versions are put to the same use. Whatever a program could rely on in the release's answers
// must be in this version's too; more is allowed.
func TestAllThatTheReleaseOfferedIsStillThere(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		for name, surface := range map[string]struct {
			list   func(*queue) []string
			sample string // shows that the list is a real one
		}{
			"flags":     {(*queue).commandsAndFlags, "purge --older-than takes a value"},
			"variables": {(*queue).variables, "QUEUETY_TABLE_LOGS is read"},
			"commands":  {(*queue).commandResults, "inspect 2: .logs[].error_message string"},
			"pool":      {(*queue).runningPool, `queuety_job_wait_seconds_bucket{queue="default",le="7200"}`},
		} {
			t.Run(name, func(t *testing.T) {
				of := func(version testbed.Binaries) []string {
					q := emptyQueue(t, server)
					q.use(version)
					q.run("migrate")
					return surface.list(q)
				}
				released := of(release.Binaries)
				if !slices.Contains(released, surface.sample) {
					t.Fatalf("%q is not among %q", surface.sample, released)
				}
				for _, lost := range missingFrom(of(binaries), released) {
					t.Errorf("lost since the release: %s", lost)
				}
			})
		}
	})
}

func missingFrom(lines, wanted []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(line string) bool { return slices.Contains(lines, line) })
}

// flatJSON lists the path of each value in a document, with its type or else the value itself.
func (q *queue) flatJSON(document string, withValues bool) (paths []string) {
	q.Helper()
	var walk func(string, any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, inner := range value {
				walk(path+"."+key, inner)
			}
		case []any:
			for _, inner := range value {
				walk(path+"[]", inner)
			}
		default:
			if withValues {
				paths = append(paths, fmt.Sprint(path, " ", value))
			} else {
				paths = append(paths, fmt.Sprintf("%s %T", path, value))
			}
		}
	}
	var value any
	q.must(json.Unmarshal([]byte(document), &value))
	walk("", value)
	return paths
}

func labelled(label string, lines []string) (all []string) {
	for _, line := range lines {
		all = append(all, label+": "+line)
	}
	return all
}

var (
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z-]+)  +[A-Z]`)
	helpFlag    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[a-z-]+)(?:\[=\S+)?( \S+)?  +.*?(\(default [^:\n]*\))?$`)
)

func (q *queue) commandsAndFlags() (found []string) {
	commands := []string{""}
	for _, match := range helpCommand.FindAllStringSubmatch(q.run("--help"), -1) {
		commands = append(commands, match[1])
	}
	for _, command := range commands {
		found = append(found, "command "+command)
		for _, match := range helpFlag.FindAllStringSubmatch(q.run(append(strings.Fields(command), "--help")...), -1) {
			short, long, takesValue, byDefault := match[1], match[2], match[3] != "", match[4]
			kind := map[bool]string{true: "takes a value", false: "is a switch"}[takesValue]
			found = append(found, command+" "+long+" "+kind, command+" "+long+" "+byDefault, command+" "+long+" "+short)
		}
	}
	return found
}

func (q *queue) variables() (found []string) {
	type report struct {
		Settings []struct{ Setting, Value, Source string }
	}
	var defaults, given report
	q.runJSON(&defaults, "doctor")
	for _, s := range defaults.Settings {
		if s.Source == "default" {
			found = append(found, s.Setting+" defaults to "+s.Value)
		}
		// A variable is read if doctor credits it with a value, or if that value is refused by its name.
		stdout, stderr, _ := q.try("", "doctor", "--format=json", s.Setting+"=?")
		given = report{}
		_ = json.Unmarshal([]byte(stdout), &given)
		s.Value, s.Source = "?", "variable"
		if slices.Contains(given.Settings, s) || strings.Contains(stdout+stderr, "the variable "+s.Setting) {
			found = append(found, s.Setting+" is read")
		}
	}
	return found
}

func (q *queue) commandResults() (found []string) {
	q.run("dispatch", "go", "--payload={}")
	q.run("dispatch", "go", `--payload={"Fault":"error"}`, "--attempts=1")
	q.run("flush")
	q.run("dispatch", "go", "--payload={}")
	ids, _, _ := q.try(`{"handler":"go","queue":"mail","payload":[1],"priority":"high","delay":60,"attempts":2,"depends_on":3,"group":"g","limit":2,"cost":4}`, "dispatch")
	found = append(found, ids+q.query("SELECT queue, payload, priority, available_at > NOW(), max_attempts, depends_on, concurrency_group, concurrency_limit, cost_units FROM {jobs} WHERE id = 4"))

	for _, command := range []string{"status", "list", "inspect 1", "inspect 2", "inspect 4", "fleet", "doctor"} {
		words := strings.Fields(command)
		found = append(found, labelled(command, q.flatJSON(q.run(append(words, "--format=json")...), false))...)
		header, _, _ := strings.Cut(q.run(append(words, "--format=csv")...), "\n")
		for i, column := range strings.Split(header, ",") {
			found = append(found, fmt.Sprint(command, ": column ", i, " is ", column))
		}
	}
	found = append(found, labelled("a log row's context", q.flatJSON(q.query("SELECT context FROM {logs} ORDER BY id LIMIT 1"), false))...)
	for _, command := range []string{
		"version", "--version", "completion bash", "machines --svg=bars.svg", "pause mail", "resume mail", "retry 2", "bury 2", "retry-buried", "delete 2",
		"recover", "purge --older-than=0", "work --once", "migrate",
		"delete 3", "retry 99", "inspect 99", "drain --control=none", "status --db-prefix=none_",
		"nonsense", "--workers=0", "retry x", "drain", "dispatch go --payload={", "status --format=x",
	} {
		_, _, code := q.try("", strings.Fields(command)...)
		found = append(found, fmt.Sprint(command, " exits with ", code, " and leaves ", q.tally()))
	}
	return found
}

// runningPool has a pool show each of its metrics, and lists them with its routes and all else that it tells programs.
func (q *queue) runningPool() (found []string) {
	hooks := q.listener("job.completed", "job.failed", "job.buried")
	q.shell("environment", "env | grep ^QUEUETY_JOB_ | sed -E 's/DEADLINE=[0-9]{10}$/DEADLINE=a-unix-time/' > environment")
	q.add(job{Handler: "environment"}, do{})
	failing := q.add(job{MaxAttempts: 2}, do{Fault: "error"})
	p := q.start("--memory-limit=8G")
	q.awaitState(failing, "buried 2")
	q.add(job{}, do{Gate: "go"})
	q.add(job{}, do{})
	q.await("a backlog, and the webhooks", func() bool { return p.metric("backlog_claimable") == 1 && len(hooks()) == 3 })
	q.awaitStart(3, 1)

	for line := range strings.Lines(strings.TrimPrefix(p.get("/metrics"), "200 ")) {
		if strings.HasPrefix(line, "# TYPE") {
			found = append(found, line)
		} else if line[0] != '#' {
			found = append(found, regexp.MustCompile(`version="[^"]*"`).ReplaceAllString(line[:strings.LastIndexByte(line, ' ')], "version"))
		}
	}
	for _, route := range []string{"/", "/healthz", "/readyz", "/metrics", "/assets/page.css", "/assets/page.js"} {
		response, err := http.Get(p.url() + route)
		q.must(err)
		q.must(response.Body.Close())
		found = append(found, fmt.Sprint(route, " ", response.StatusCode, " ", response.Header.Get("Content-Type")))
	}
	found = append(found, p.get("/healthz"), p.get("/readyz"))
	found = append(found, strings.Fields(q.read("environment"))...)
	for _, body := range hooks() {
		found = append(found, labelled("webhook", q.flatJSON(strings.NewReplacer(":…", ":0", "…", `"duration_ms":0`).Replace(body), true))...)
	}
	for _, message := range []string{"pool started", "worker ready", "job buried"} {
		p.awaitLog(message)
		line := regexp.MustCompile(`(?m)^.*"` + message + `".*$`).FindString(p.log())
		found = append(found, labelled(message, q.flatJSON(line, false))...)
	}
	return found
}
