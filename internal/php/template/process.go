package template

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

//go:embed template.php
var code string

// longestSilence is how long a template may go without a report, of which it sends one each second.
const longestSilence = 10 * time.Second

// opcacheSettings outrank php.ini, since with any other value a fork could run old code, or other code than a
// new process would.
var opcacheSettings = []string{
	"enable_cli=1", "validate_timestamps=1", "revalidate_freq=0", "revalidate_path=1", "file_update_protection=2",
	"save_comments=1", "enable_file_override=0", "file_cache=", "file_cache_only=0", "restrict_api=", "jit_buffer_size=0",
}

// environment has what makes a fork cheaper. template.php hides those variables from jobs.
func environment() []string {
	variables := append(os.Environ(), "ZEND_DONT_UNLOAD_MODULES=1") // a fork that exits need not unload PHP's extensions
	// A heap in transparent huge pages takes far fewer page faults. PHP would prefer reserved ones, of which
	// a fork that gets none dies, so this is only for a machine that has none.
	if !hasReservedHugePages() {
		variables = append(variables, "USE_ZEND_ALLOC_HUGE_PAGES=1")
	}
	return variables
}

func hasReservedHugePages() bool {
	system, err := procfs.NewDefaultFS()
	if err != nil {
		return true
	}
	memory, err := system.Meminfo()
	return err != nil || (memory.HugePagesTotal != nil && *memory.HugePagesTotal > 0)
}

// report is a line from the template.
type report struct {
	// Obstacle and NotBlank come in place of a first report, from a PHP that cannot be a template.
	Obstacle string `json:"obstacle"`
	NotBlank bool   `json:"not_blank"`

	CacheBytes  int64 `json:"cache_bytes"`
	WastedBytes int64 `json:"wasted_bytes"`
	// IsFull says that no more is cached, for lack of memory or because FilesAreFull. Without room for strings, code only takes more.
	IsFull         bool `json:"is_full"`
	FilesAreFull   bool `json:"files_are_full"`
	StringsAreFull bool `json:"strings_are_full"`
	AwaitsReset    bool `json:"awaits_reset"`
}

// Obstacle says why the site's PHP cannot be a template. Waiting does not change that.
type Obstacle string

func (o Obstacle) Error() string { return string(o) }

const errNotBlank Obstacle = "PHP 8.2 as root would run auto_prepend_file in the template"

// process is one template.
type process struct {
	*proc.Process
	cache   cacheSize
	control *os.File
	reports *wire.Decoder[report]
}

// start starts a template that reads requests from the pipe at that path. Its cache is never smaller than php.ini's.
//
// It must not have the constants STDOUT and STDERR: see takeStandardStreams in template.php. PHP leaves them
// undefined if a preloaded script has closed standard output. As root, PHP 8.2 preloads in another process,
// but it also leaves them undefined for a script that it reads from standard input.
func start(site sites.Site, requests string, wanted cacheSize, log *slog.Logger) (*process, error) {
	found, err := askPHP(site)
	if err := cmp.Or(err, found.obstacle()); err != nil {
		return nil, err
	}
	cache := wanted.atLeast(found.Cache)
	preloaded := filepath.Join(site.Template, "preload.php")
	if err := os.WriteFile(preloaded, []byte(`<?php fclose(fopen('php://stdout', 'wb'));`), 0o600); err != nil {
		return nil, err
	}
	withPreload := []string{"-d", "opcache.preload=" + preloaded, "-r", `eval('?>' . file_get_contents('php://fd/4'));`}
	if os.Geteuid() == 0 {
		withPreload = append([]string{"-d", "opcache.preload_user=root"}, withPreload...)
	}
	p, err := startWith(site, requests, cache, log, withPreload)
	if errors.Is(err, errNotBlank) {
		return startWith(site, requests, cache, log, []string{"-d", "opcache.preload="})
	}
	return p, err
}

func startWith(site sites.Site, requests string, cache cacheSize, log *slog.Logger, options []string) (*process, error) {
	script, scriptErr := scriptFile(requests)
	control, theirControl, controlErr := proc.SocketPair("template")
	// As PHP closes a standard stream that is no socket, it closes the C library's too, by which it prints errors.
	printed, theirOutput, outputErr := proc.SocketPair("template")
	defer proc.CloseAll(script, theirControl, theirOutput, printed)
	if err := errors.Join(scriptErr, controlErr, outputErr); err != nil {
		proc.CloseAll(control)
		return nil, err
	}
	started, err := proc.Start(proc.Command{
		Args: slices.Concat([]string{site.PHP}, commonOptions(site), cache.options(), options),
		Env:  environment(), Dir: site.WorkingDir(), BlockStopSignals: true,
		Files: []*os.File{script, theirOutput, theirOutput, theirControl, script},
	})
	proc.CloseAll(theirControl, theirOutput)
	if err != nil {
		proc.CloseAll(control)
		return nil, err
	}
	p := &process{Process: started, cache: cache, control: control, reports: wire.NewDecoder[report](control)}
	go func() {
		<-p.Exited()
		proc.ShutDownSocket(p.control, unix.SHUT_RD) // its forks have inherited the other end, so no end would show
	}()
	first, err := p.nextReport()
	if err == nil && first.Obstacle == "" && !first.NotBlank {
		logStartUp(printed, log)
		return p, nil
	}
	p.kill()
	switch {
	case first.Obstacle != "":
		return nil, Obstacle(first.Obstacle)
	case first.NotBlank:
		return nil, errNotBlank
	}
	return nil, fmt.Errorf("%s did not start as a template (%s) %s", site.PHP, p.Ending(), readStartUp(printed))
}

func commonOptions(site sites.Site) []string {
	options := append(php.Options(site), "-d", "process="+php.Label, "-d", "opcache.lockfile_path="+site.Template)
	for _, setting := range opcacheSettings {
		options = append(options, "-d", "opcache."+setting)
	}
	return options
}

// scriptFile is a file in memory that runs the template, and then the host in each fork.
func scriptFile(requests string) (*os.File, error) {
	script := fmt.Sprintf("<?php $queuety_pool = hex2bin('%x'); $queuety_pool = eval(hex2bin('%x')); %s",
		requests, strings.TrimPrefix(code, "<?php"), php.RunBootMessage)
	return proc.MemoryFile("template", []byte(script))
}

// readStartUp returns what PHP has printed as it started. The template then closes its output.
func readStartUp(printed *os.File) string {
	const most, lag = 4 << 10, 50 * time.Millisecond // a script around PHP keeps it open
	_ = printed.SetReadDeadline(time.Now().Add(lag))
	text, _ := io.ReadAll(io.LimitReader(printed, most))
	return strings.TrimSpace(string(text))
}

func logStartUp(printed *os.File, log *slog.Logger) {
	if text := readStartUp(printed); text != "" {
		log.Info("output", "stream", "php", "text", text)
	}
}

// nextReport fails once the template has died or has frozen.
func (p *process) nextReport() (next report, err error) {
	_ = p.control.SetReadDeadline(time.Now().Add(longestSilence))
	next, err = p.reports.Next()
	if err == nil {
		p.SetSharedWithForks(next.CacheBytes)
	}
	return next, err
}

// retire has the template make no more forks. It exits once those that it has made are gone.
func (p *process) retire() { proc.ShutDownSocket(p.control, unix.SHUT_WR) }

// kill leaves the forks, each of which has a process group of its own.
func (p *process) kill() {
	p.KillGroup()
	<-p.Exited()
	proc.CloseAll(p.control)
}
