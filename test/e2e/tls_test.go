package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// tlsServer lets the pools' account in over TLS only. It borrows httptest's certificate for 127.0.0.1.
func tlsServer(t *testing.T) (private *testbed.Server, certificate string) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	certificate = filepath.Join(t.TempDir(), "server.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(certificate, both, 0o600); err != nil {
		t.Fatal(err)
	}
	return privateServer(t, "--ssl-cert="+certificate, "--ssl-key="+certificate), certificate
}

func TestTLSIsVerifiedAndCarriesJobs(t *testing.T) {
	private, certificate := tlsServer(t)
	q := queueOn(t, private)
	q.exec("ALTER USER " + testbed.User + " REQUIRE SSL")
	q.refused(1, "Access denied", "status")
	q.with("QUEUETY_DSN=" + q.db.DSN(private.Address) + "?tls=true")
	q.refused(1, "certificate", "status")
	q.refused(1, "certificate")

	q.with("SSL_CERT_FILE=" + certificate)
	q.addMany(50, job{}, do{})
	held := q.add(job{}, do{Gate: "go"})
	p := q.start("--workers=2")
	q.awaitStart(held, 1)
	q.awaitRows("50", "SELECT COUNT(*) FROM {jobs} WHERE status = 'completed'")
	private.Stop(syscall.SIGKILL)
	q.open("go")
	q.must(private.Start())
	q.awaitEmpty()
	p.stop()
	q.equal("rows", q.tally(), "completed 1 51")
}
