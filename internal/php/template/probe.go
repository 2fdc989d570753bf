package template

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// probe is what must be known of the site's PHP before a template starts. A template's own options hide the sizes
// of php.ini. And as root, PHP 8.2 forks as it starts, which another thread can make hang.
type probe struct {
	Threads int       `json:"threads"`
	Cache   cacheSize `json:"cache"`
}

const probeCode = `/* ` + php.Label + ` */ file_put_contents('php://fd/3', json_encode([
	'threads' => count(@glob('/proc/self/task/*') ?: []),
	'cache' => array_map(fn (string $name): int => (int) ini_get("opcache.$name"),
		['memory' => 'memory_consumption', 'strings' => 'interned_strings_buffer', 'files' => 'max_accelerated_files']),
]) . "\n");`

// askPHP starts the site's PHP without OPcache, and loads nothing in it.
func askPHP(site sites.Site) (answer probe, err error) {
	answers, theirAnswers, answersErr := proc.SocketPair("template")
	printed, theirOutput, outputErr := proc.SocketPair("template")
	defer proc.CloseAll(answers, theirAnswers, printed, theirOutput)
	if err := errors.Join(answersErr, outputErr); err != nil {
		return answer, err
	}
	p, err := proc.Start(proc.Command{
		Args: []string{site.PHP, "-d", "opcache.enable=0", "-r", probeCode},
		Env:  os.Environ(), Dir: site.WorkingDir(), BlockStopSignals: true,
		Files: []*os.File{theirOutput, theirOutput, theirOutput, theirAnswers},
	})
	proc.CloseAll(theirAnswers, theirOutput)
	if err != nil {
		return answer, err
	}
	_ = answers.SetReadDeadline(time.Now().Add(longestSilence))
	answer, err = wire.NewDecoder[probe](answers).Next()
	p.KillGroup()
	<-p.Exited()
	if err != nil {
		return answer, fmt.Errorf("%s did not start (%s) %s", site.PHP, p.Ending(), readStartUp(printed))
	}
	return answer, nil
}

// obstacle is nil if a fork of this PHP would be whole. A fork has only the thread that made it, and would wait for
// ever for the others, or for a lock that one of them held.
func (p probe) obstacle() error {
	if p.Threads > 1 {
		return Obstacle(fmt.Sprintf("PHP has %d threads as it starts, from an extension such as grpc, and its forks would hang without them", p.Threads))
	}
	return nil
}
