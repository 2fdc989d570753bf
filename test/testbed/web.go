package testbed

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// WebServer is nginx and PHP-FPM, which serve a directory over https on loopback.
type WebServer struct {
	// Address is where it listens, and Host is its name with that port.
	Address, Host string
	dir           string
	nginx, fpm    *Process
	// looks is how many of PHP's requests were Idle's own. The count of the others has been the same since quietSince.
	looks, requests int
	quietSince      time.Time
}

// StartWebServer serves root under a name, which clients must resolve by themselves. PHP gets the variables, and the
// settings and extensions that the command line has with them.
func StartWebServer(root, name string, variables ...string) (*WebServer, error) {
	dir, err := os.MkdirTemp("", "qp-web")
	if err != nil {
		return nil, err
	}
	w := &WebServer{Address: FreeAddress(), dir: dir}
	_, port, _ := net.SplitHostPort(w.Address)
	w.Host = net.JoinHostPort(name, port)
	if err := errors.Join(w.startFPM(variables), w.startNginx(root, name)); err != nil {
		w.Close()
		return nil, fmt.Errorf("start a web server (`make web` unpacks one): %w", err)
	}
	return w, nil
}

// Certificate is the path of the server's certificate, which is its own authority.
func (w *WebServer) Certificate() string { return w.path("certificate.pem") }

// Idle reports whether PHP has had no request for a second. A request may go on long after its response.
func (w *WebServer) Idle() bool {
	status, err := w.askFPM()
	w.looks++
	busy := 0
	for _, process := range status.Processes {
		if process.State != "Idle" {
			busy++
		}
	}
	onlyAnswersUs := err == nil && busy == 1 && status.Requests-w.looks == w.requests
	if !onlyAnswersUs || w.quietSince.IsZero() {
		w.requests, w.quietSince = status.Requests-w.looks, time.Now()
	}
	return time.Since(w.quietSince) >= time.Second
}

type fpmStatus struct {
	Requests  int `json:"accepted conn"`
	Processes []struct{ State string }
}

func (w *WebServer) askFPM() (status fpmStatus, err error) {
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", w.path("status")) }
	client := http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	response, err := client.Get("http://localhost/")
	if err != nil {
		return status, err
	}
	defer func() { _ = response.Body.Close() }()
	err = json.NewDecoder(response.Body).Decode(&status)
	return status, err
}

// PIDs is the processes of nginx and of FPM's master.
func (w *WebServer) PIDs() []int { return []int{w.nginx.Process.Pid, w.fpm.Process.Pid} }

// Log is what nginx, FPM and PHP have logged.
func (w *WebServer) Log() string {
	log, _ := os.ReadFile(w.path("log"))
	return string(log)
}

// Close stops the server and deletes its files.
func (w *WebServer) Close() {
	for _, process := range []*Process{w.nginx, w.fpm} {
		if process != nil {
			process.Stop()
		}
	}
	_ = os.RemoveAll(w.dir)
}

func (w *WebServer) path(name string) string { return filepath.Join(w.dir, name) }

// unpacked is the path of a file that `make web` has unpacked.
func unpacked(name string) string { return filepath.Join(Root(), ".cache/web", name) }

// The processes are static, since on demand FPM leaves a request unanswered that comes just as it ends an idle one.
const fpmConfig = `[global]
error_log = %[1]s/log
log_level = warning
[site]
listen = %[1]s/socket
pm = static
pm.max_children = 12
pm.status_path = /status
clear_env = no
catch_workers_output = yes
`

func (w *WebServer) startFPM(variables []string) error {
	const describe = `echo PHP_MAJOR_VERSION, '.', PHP_MINOR_VERSION, "\n", php_ini_loaded_file(), "\n", PHP_CONFIG_FILE_SCAN_DIR;`
	output, err := exec.Command("php", "-r", describe).Output()
	if err != nil {
		return fmt.Errorf("php: %w", err)
	}
	facts := strings.Split(string(output), "\n")
	version, ini, scanned := facts[0], facts[1], facts[2]
	if err := os.WriteFile(w.path("fpm.conf"), fmt.Appendf(nil, fpmConfig, w.dir), 0o644); err != nil {
		return err
	}
	words := []string{"--nodaemonize", "--allow-to-run-as-root", "--fpm-config", w.path("fpm.conf"), "--php-ini", ini}
	for _, variable := range slices.Concat([]string{"PHP_INI_SCAN_DIR=" + scanned}, variables) {
		// An empty entry stands for the program's own directory, and FPM's is not the command line's.
		words = append(words, strings.Replace(variable, "PHP_INI_SCAN_DIR=:", "PHP_INI_SCAN_DIR="+scanned+":", 1))
	}
	w.fpm, err = w.start(Command(unpacked("php"+version+"-fpm/usr/sbin/php-fpm"+version), words...), "unix", w.path("socket"))
	return err
}

// The rewrites are those of a network in subdirectories. As one process, nginx keeps its user, and leaves no worker if it is killed.
const nginxConfig = `daemon off;
master_process off;
user root; # for its directories, and ignored unless root starts it
pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path body;
	fastcgi_temp_path fastcgi;
	proxy_temp_path proxy;
	scgi_temp_path scgi;
	uwsgi_temp_path uwsgi;
	include "%[4]s/mime.types";
	server {
		listen "unix:%[6]s";
		location / {
			fastcgi_param REQUEST_METHOD GET;
			fastcgi_param SCRIPT_NAME /status;
			fastcgi_param SCRIPT_FILENAME /status;
			fastcgi_param QUERY_STRING json&full;
			fastcgi_pass "unix:%[5]s";
		}
	}
	server {
		listen %[1]s ssl;
		server_name %[2]s;
		ssl_certificate certificate.pem;
		ssl_certificate_key key.pem;
		root "%[3]s";
		index index.php;
		if (!-e $request_filename) {
			rewrite ^/[^/]+(/wp-.*) $1 last;
		}
		location / {
			try_files $uri $uri/ /index.php?$args;
		}
		location ~ \.php$ {
			include "%[4]s/fastcgi_params";
			fastcgi_param SCRIPT_FILENAME $document_root$fastcgi_script_name;
			# Debian's file drops the port, by which a network finds its sites. This is what nginx passes by itself.
			fastcgi_param HTTP_HOST $http_host;
			fastcgi_pass "unix:%[5]s";
		}
	}
}
`

func (w *WebServer) startNginx(root, name string) error {
	config := fmt.Appendf(nil, nginxConfig, w.Address, name, root, unpacked("nginx-common/etc/nginx"), w.path("socket"), w.path("status"))
	err := errors.Join(os.WriteFile(w.path("nginx.conf"), config, 0o644), w.makeCertificate(name))
	if err != nil {
		return err
	}
	w.nginx, err = w.start(Command(unpacked("nginx/usr/sbin/nginx"), "-p", w.dir, "-c", "nginx.conf", "-e", "log"), "tcp", w.Address)
	return err
}

// start starts a server, and waits until it listens.
func (w *WebServer) start(cmd *exec.Cmd, network, address string) (*Process, error) {
	log, err := os.OpenFile(w.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	process, err := Start(cmd)
	if err != nil {
		return nil, err
	}
	Eventually(time.Minute, func() bool { return process.Gone() || listens(network, address) })
	if !listens(network, address) {
		return process, fmt.Errorf("%s does not listen:\n%s", cmd.Path, w.Log())
	}
	return process, nil
}

func listens(network, address string) bool {
	connection, err := net.Dial(network, address)
	return err == nil && connection.Close() == nil
}

func (w *WebServer) makeCertificate(name string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	self := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 1, 0),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, self, self, key.Public(), key)
	if err != nil {
		return err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(w.Certificate(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o644),
		os.WriteFile(w.path("key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), 0o600),
	)
}
