package main

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file measures what sites without visitors cost under a host, and under a crontab line each.

const (
	usualEvents      = "usual events"
	hostsCrontab     = "crontab"
	withEndlessCache = ", all in OPcache"
)

// cpu is what the processes have used, with the database server.
func (h *hosted) cpu(pids ...int) time.Duration { return treeCPU(pids...) + cpuTime(h.Server.PID()) }

// usualEvents adds up a day from its parts. Each moment of it that has another job than the hourly event counts as a visit for all of them.
func (n hostSize) usualEvents(b *bench, _ string) {
	h := b.hosted(n)
	h.start()
	defer h.host.Stop()
	idle := n.idle(h)
	visitFor := func(schedules string, completed int) time.Duration {
		began, before := time.Now(), h.cpu(h.host.Process.Pid)
		h.giveAll(fmt.Sprintf(`$saved = _get_cron_array(); update_option('saved_cron', $saved, false); $cron = [];
			foreach ($saved as $time => $hooks) { foreach ($hooks as $hook => $events) {
				$cron[in_array(current($events)['schedule'], %s) ? time() : $time][$hook] = $events;
			} }
			ksort($cron); _set_cron_array($cron);`, schedules))
		_, err := h.model.Eval(`_set_cron_array(get_option('saved_cron'));`)
		must(err)
		h.awaitIdle(completed)
		return (h.cpu(h.host.Process.Pid) - before - time.Duration(idle*float64(time.Since(began)))) / time.Duration(n)
	}
	hourly := visitFor(`['hourly']`, 1)
	time.Sleep(busyFor)
	all := visitFor(`['hourly', 'twicedaily', 'daily']`, 3)
	b.note(n.name("a visit for the hourly event"), milliseconds(hourly))
	b.note(n.name("a visit for all usual events"), milliseconds(all))
	siteDay := 24*hourly + time.Duration(h.otherMomentsOfADay())*all
	b.note(n.name(usualEvents), idle*time.Hour.Seconds()+siteDay.Seconds()*float64(n)/24)
}

// busyFor is how long a site that has had a job keeps its next pool for longer.
const busyFor = 75 * time.Second

// idle returns the part of a core.
func (n hostSize) idle(h *hosted) float64 {
	const span = 5 * time.Minute // each site is reviewed once in that
	pid := h.host.Process.Pid
	h.bench.awaitQuietServer()
	stopCounting, before := h.countConnections(), h.cpu(pid)
	time.Sleep(span)
	idle := float64(h.cpu(pid)-before) / float64(span)
	h.bench.note(n.name("idle CPU, with the database's"), 100*idle)
	h.bench.note(n.name("idle, most connections"), stopCounting())
	var bytes int
	for _, process := range descendants([]int{pid}) {
		bytes += testbed.Stat(process).ResidentMemory()
	}
	h.bench.note(n.name("idle memory"), float64(bytes)/(1<<20))
	return idle
}

// otherMomentsOfADay counts one for each recurring action, too.
func (h *hosted) otherMomentsOfADay() int {
	text, err := h.model.Eval(`$moments = [];
		foreach (_get_cron_array() as $time => $hooks) { foreach (array_merge(...array_values(array_map('array_values', $hooks))) as $event) {
			for ($after = 0; ($event['interval'] ?? 0) > HOUR_IN_SECONDS && $after < DAY_IN_SECONDS; $after += $event['interval']) {
				$moments[intdiv($time + $after, 5) % (DAY_IN_SECONDS / 5)] = true;
			}
		} }
		echo count($moments) + count(as_get_scheduled_actions(['status' => 'pending'], 'ids'));`)
	must(err)
	moments, err := strconv.Atoi(text)
	must(err)
	return moments
}

func (n hostSize) crontabs(b *bench, _ string) {
	h := b.hosted(n)
	b.note(n.name(hostsCrontab), h.crontab("").Seconds()*60)
	b.note(n.name(hostsCrontab+withEndlessCache), h.crontab("opcache.memory_consumption=8000\nopcache.max_accelerated_files=1000000\n").Seconds()*60)
}

// crontab is the CPU of one minute's requests to one nginx and PHP-FPM, after a minute's that have filled its caches.
func (h *hosted) crontab(ini string) time.Duration {
	must(os.MkdirAll(h.path("ini"), 0o755))
	must(os.WriteFile(h.path("ini/web.ini"), []byte(ini), 0o644))
	web, err := testbed.StartWebServer(h.path("sites"), "example.test", "PHP_INI_SCAN_DIR=:"+h.path("ini"), h.mark())
	must(err)
	defer web.Close()
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	requestAll := func() time.Duration {
		// As after a minute: Action Scheduler's event is due, and no run holds the lock.
		h.giveAll(`wp_unschedule_hook('action_scheduler_run_queue'); wp_schedule_event(time() - 1, 'every_minute', 'action_scheduler_run_queue', ['WP Cron']);`)
		before := h.cpu(web.PIDs()...)
		for i := range h.tenants {
			response, err := client.Get(fmt.Sprintf("https://%s/s%d/wp-cron.php", web.Address, i))
			must(err)
			if must(response.Body.Close()); response.StatusCode != http.StatusOK {
				panic("wp-cron.php has answered with " + response.Status)
			}
		}
		await("the requests to end", web.Idle)
		return h.cpu(web.PIDs()...) - before
	}
	requestAll()
	return requestAll()
}
