package e2e

import (
	"go/doc"
	"go/format"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// buildExample makes a program of a package's example, as its documentation shows it.
func (q *queue) buildExample(pkg, name string) (program string) {
	q.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, filepath.Join(testbed.Root(), pkg, "example_test.go"), nil, parser.ParseComments)
	q.must(err)
	examples := doc.Examples(file)
	example := examples[slices.IndexFunc(examples, func(e *doc.Example) bool { return e.Name == name })]
	var source strings.Builder
	q.must(format.Node(&source, files, example.Play))
	q.goTool(testbed.Root(), "build", "-race", "-o", q.path(name), q.write(name+".go", source.String()))
	return q.path(name)
}

// These two need a database and a pool, so go test only compiles them.
func TestExamplesOfStoreAndWorkerDoAJobTogether(t *testing.T) {
	q := newQueue(t)
	q.exec("CREATE TABLE orders (customer TEXT)")
	printed, err := testbed.Command(q.buildExample("store", "Dispatch"), "QUEUETY_DSN="+q.db.DSN(server.Address)).CombinedOutput()
	q.must(err)
	q.equal("what it prints", string(printed), "dispatched job 1\n")
	q.equal("the order", q.query("SELECT customer FROM orders"), "world")

	summary, log, _ := q.try("", "flush", "--child="+q.buildExample("worker", "Main"))
	q.contains(summary, "1 completed")
	q.contains(log, `"text":"Hello, world","job":1`)
}
