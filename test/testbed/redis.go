package testbed

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
)

// RedisCacheDir is a copy of the plugin Redis Object Cache, or "".
func RedisCacheDir() string { return os.Getenv("QUEUETY_REDIS_CACHE_DIR") }

// AddRedis starts a private server, and makes it the site's object cache: by that plugin's drop-in, or else by our own.
func (s *Site) AddRedis() (*Process, error) {
	address := FreeAddress()
	_, port, _ := net.SplitHostPort(address)
	server, err := Start(Command("redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", s.Dir, "--save", ""))
	if err != nil {
		return nil, fmt.Errorf("start Redis (`scripts/need redis` installs it): %w", err)
	}
	dropIn := Fixture("redis-cache.php")
	if RedisCacheDir() != "" {
		dropIn = filepath.Join(RedisCacheDir(), "includes/object-cache.php")
	}
	err = errors.Join(s.Configure("define('WP_REDIS_PORT', "+port+");"), os.Symlink(dropIn, filepath.Join(s.Dir, "wp-content/object-cache.php")))
	if !Eventually(time.Minute, func() bool { return listens("tcp", address) }) {
		err = errors.Join(err, errors.New("redis-server does not listen"))
	}
	if err != nil {
		server.Stop()
		return nil, err
	}
	return server, nil
}
