//go:build browser

package e2e

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func (q *queue) browser() context.Context {
	path, err := exec.LookPath(cmp.Or(os.Getenv("QUEUETY_TEST_CHROMIUM"), "chromium"))
	q.must(err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	q.Cleanup(func() { closeTab(); stopBrowser() })
	return ctx
}

func TestPageIsLiveSelfContainedAndShowsNoPayloads(t *testing.T) {
	q := newQueue(t)
	q.add(job{Handler: hostile + strings.Repeat("w", 200), MaxAttempts: 1}, do{Pad: "confidential"})
	p := q.start("--max-workers=3", "--reporting=200ms")
	tab := q.browser()
	evaluate := func(expression string) string {
		text, err := chromedp.Run(tab, chromedp.Evaluate[string]("String("+expression+")"))
		q.must(err)
		return text
	}
	awaitText := func(selector, want string) {
		q.await(want+" in "+selector, func() bool {
			return strings.Contains(evaluate("document.querySelector('"+selector+"').innerText"), want)
		})
	}
	q.must(chromedp.Do(tab, chromedp.Navigate(p.url())))
	awaitText("#buried", "<img src=x onerror=alert(1)>")
	awaitText("#machines", "1 jobs")

	running := q.add(job{}, do{Gate: "go", Pad: "confidential"})
	q.exec("UPDATE {jobs} SET heartbeat_data = ? WHERE id = ?", `{"rows":"<b>42"}`, running)
	awaitText("#running", "rows <b>42")
	q.equal("images", evaluate("document.images.length"), 0)
	q.lacks(evaluate("document.documentElement.outerHTML"), "confidential")
	q.equal("foreign resources", evaluate("performance.getEntriesByType('resource').filter(r => !r.name.startsWith(location.origin)).length"), 0)
	for _, width := range []int64{1280, 360} {
		q.must(chromedp.Do(tab, chromedp.EmulateViewport(width, 800)))
		q.equal("sideways scrolling", evaluate("document.documentElement.scrollWidth > innerWidth"), false)
	}
	response, err := http.Post(p.url(), "text/plain", nil)
	q.must(err)
	q.must(response.Body.Close())
	q.equal("a POST", response.StatusCode, http.StatusMethodNotAllowed)

	q.open("go")
	p.stop()
	q.await("the page to say that the pool is gone", func() bool { return evaluate("document.getElementById('lost').hidden") == "false" })
}
