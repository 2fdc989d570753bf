//go:build wordpress

package e2e

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// pluginWork is work for a site's background jobs. Its calls are those of plugins-work.php.
type pluginWork struct {
	name, needs   string
	start, report string
	// want is what the results of wp-cron.php must have, so that two failures are not taken for a match.
	want []string
}

func TestPluginsLeaveWhatTheyLeaveUnderWPCron(t *testing.T) {
	s := newPluginSite(t)
	s.use(servePicture(t))
	for _, work := range s.works() {
		t.Run(work.name, func(inner *testing.T) {
			if work.needs != "" && !slices.Contains(s.plugins, work.needs) {
				inner.Skip("the folder lacks " + work.needs)
			}
			s.T = inner
			defer func() { s.T = t }()
			s.compare(work)
		})
	}
}

func (s *pluginSite) works() []pluginWork {
	return []pluginWork{
		// No runner orders an action against an event, and one may purge the cache that the other fills. So each source has its own turn.
		{name: "every event", start: "make_events_due()", want: []string{"post_title=News post_excerpt= post_status=publish"}},
		{name: "every action", start: "make_actions_due()", want: s.signsOfActions()},
		{
			name: "UpdraftPlus", needs: "updraftplus", start: "start_updraftplus()", report: "report_updraftplus()",
			want: []string{"success 1, errors []", "/picture.png", "dumped wp_posts"},
		},
		{
			name: "BackWPup", needs: "backwpup", start: "start_backwpup()", report: "report_backwpup()",
			want: []string{"errors 0, warnings 0", "/picture.png", "archived wp-config.php", "dumped wp_posts"},
		},
		{
			name: "newsletter", needs: "mailpoet", start: "start_newsletter()", report: "report_newsletter()",
			want: []string{"status sent", "Dear one@site.test", "Dear two@site.test", `<img src="https://` + s.web.Host + "/wp-content/plugins/mailpoet/"},
		},
		{
			name: "order", needs: "woocommerce", start: "start_order(" + quoted(s.receiveWebhooks()) + ")", report: "report_order()",
			want: []string{"status processing, stock 4", "To: buyer@site.test", "New order", `order.updated {"id":`},
		},
		s.offerUpdate("update", "sound", "version 2, active true, maintenance false"),
		s.offerUpdate("failed update", "doomed", "version 1, active true, maintenance false", "option_name=doomed_folder option_value=away "),
	}
}

// signsOfActions is empty on a site without Action Scheduler.
func (s *pluginSite) signsOfActions() []string {
	if s.quietly("SELECT 1 FROM wp_actionscheduler_actions LIMIT 1") == "" {
		return nil
	}
	return []string{" status=complete "}
}

// compare has the pool do the work, and then wp-cron.php twice, each from the same state. The next work goes on from the last.
func (s *pluginSite) compare(work pluginWork) {
	s.runStock()
	s.call("forget_the_last_minutes()", withoutPlugins)
	s.call(work.start)
	s.await("the requests to end", s.web.Idle)
	s.write("mail", "")
	s.must(s.snapshot.Save())
	began := time.Now()
	state := func() []string { return slices.Concat(s.rowList(), s.fileList(began), s.mails()) }
	before := state()
	results := func() []string {
		s.php("") // a plugin may schedule its event again at the next boot, and only the pool has had one for certain
		after := state()
		changes := without(after, before)
		for _, gone := range without(before, after) {
			changes = append(changes, "no more: "+gone)
		}
		if work.report != "" {
			changes = append(changes, strings.Split(strings.TrimSpace(s.call(work.report)), "\n")...)
		}
		return changes
	}

	log := s.runPool()
	pool := results()
	var stock [2][]string
	for i := range stock {
		s.must(s.snapshot.Restore())
		s.runStock()
		stock[i] = results()
	}
	for _, found := range unexplained(s.steadied(stock[0]), s.steadied(stock[1]), s.steadied(pool)) {
		s.Error(found)
	}
	stockResults := strings.Join(stock[0], "\n")
	s.checkAlarms(log, stockResults)
	s.contains(stockResults, work.want...)
}

// steadied leaves out what is known to differ.
func (s *pluginSite) steadied(lines []string) (steady []string) {
	for _, line := range lines {
		if !pluginDifferences.MatchString(line) {
			steady = append(steady, s.withoutAccidents(pluginAccidents.ReplaceAllString(line, "…")))
		}
	}
	return steady
}

// checkAlarms allows no warning or error, but for an action that has failed under wp-cron.php too.
func (s *pluginSite) checkAlarms(log, stockResults string) {
	for line := range strings.Lines(log) {
		var entry struct{ Level, Msg, Handler string }
		s.must(json.Unmarshal([]byte(line), &entry))
		failsAnyway := entry.Msg == "action failed" && strings.Contains(stockResults, " hook="+entry.Handler+" status=failed ")
		if entry.Level != "info" && !failsAnyway {
			s.Errorf("the pool has logged %.500s", line)
		}
	}
}

// receiveWebhooks returns the URL of a receiver, which adds each webhook to the site's mail.
func (s *pluginSite) receiveWebhooks() string {
	mail := s.path("mail")
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		file, err := os.OpenFile(mail, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		defer func() { _ = file.Close() }()
		_, _ = fmt.Fprintf(file, "sendmail webhook from %s %s %s\n", r.Header.Get("X-WC-Webhook-Source"), r.Header.Get("X-WC-Webhook-Topic"), body)
	}))
	s.Cleanup(receiver.Close)
	return receiver.URL
}

// offerUpdate installs version 1 of a plugin, and has a mock offer version 2.
func (s *pluginSite) offerUpdate(name, slug string, want ...string) pluginWork {
	file := slug + "/" + slug + ".php"
	code := func(version int) string {
		return fmt.Sprintf("<?php\n/*\nPlugin Name: %s\nVersion: %d\n*/\n", slug, version)
	}
	s.write("wp-content/plugins/"+file, code(1))
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			offer := map[string]string{"slug": slug, "plugin": file, "new_version": "2", "package": "http://" + r.Host + "/" + slug + ".zip"}
			_ = json.NewEncoder(w).Encode(map[string]any{"plugins": map[string]any{file: offer}, "no_update": []any{}, "translations": []any{}})
			return
		}
		archive := zip.NewWriter(w)
		if entry, err := archive.Create(file); err == nil {
			_, _ = io.WriteString(entry, code(2))
		}
		_ = archive.Close()
	}))
	s.Cleanup(mock.Close)
	return pluginWork{name: name, start: fmt.Sprintf("start_update('%s', '%s/')", slug, mock.URL), report: "report_update('" + slug + "')", want: want}
}
