package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

const schedulePosts = `foreach ([2, 4, 6] as $seconds) {
	$due = gmdate('Y-m-d H:i:s', time() + $seconds);
	$id = wp_insert_post(['post_title' => "In $seconds seconds", 'post_content' => '.', 'post_date' => $due, 'post_date_gmt' => $due]);
	$wpdb->update($wpdb->posts, ['post_status' => 'future'], ['ID' => $id]); // WordPress would publish a post that is due so soon at once
	wp_schedule_single_event(strtotime("$due UTC"), 'publish_future_post', [$id]);
}`

// runCron shows a site with no plugin, no visitor and no crontab publish its posts on time.
func runCron(server *testbed.Server) error {
	fmt.Println("\nInstalling a WordPress site with no plugin, no visitors and no crontab.")
	dir, err := os.MkdirTemp("", "qp-demo")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	d := &demo{}
	if d.db, err = server.NewDatabase(); err != nil {
		return err
	}
	site, err := testbed.NewPlainSite(dir, d.db)
	if err != nil {
		return err
	}
	const offline = `<?php add_filter('pre_http_request', fn () => new WP_Error('offline', 'this is a demo')); add_filter('pre_wp_mail', '__return_true');
		add_filter('automatic_updater_disabled', '__return_true'); remove_action('init', 'wp_schedule_update_checks');`
	if err := os.WriteFile(filepath.Join(dir, "wp-content/mu-plugins/offline.php"), []byte(offline), 0o644); err != nil {
		return err
	}
	if _, err := site.Eval(`_set_cron_array([]);` + schedulePosts); err != nil {
		return err
	}
	d.variables = append([]string{"QUEUETY_PATH=" + dir, "QUEUETY_SOURCES=all"}, site.Variables...)
	return d.publishPosts()
}

func (d *demo) publishPosts() error {
	fmt.Println("Three posts are scheduled.\n\n$ queuety-pool --sources=all --min-workers=2 --max-workers=6")
	pool, err := testbed.Start(d.command(inCheckout("bin/queuety-pool"), "--min-workers=2", "--max-workers=6", "QUEUETY_LOG_LEVEL=warn"))
	if err != nil {
		return err
	}
	defer pool.Stop()
	for _, title := range []string{"In 2 seconds", "In 4 seconds", "In 6 seconds"} {
		var due string
		isPublished := func() bool {
			return d.db.QueryRow("SELECT post_date_gmt FROM wp_posts WHERE post_title = ? AND post_status = 'publish'", title).Scan(&due) == nil
		}
		if !testbed.Eventually(30*time.Second, isPublished) {
			return errors.New("the post was not published")
		}
		fmt.Printf("  %q was due at %s, and is seen published at %s.\n", title, due[len("2006-01-02 "):], time.Now().UTC().Format("15:04:05.00"))
	}
	fmt.Println("\n$ queuety-pool list --sources=all    # what comes next")
	return d.command(inCheckout("bin/queuety-pool"), "list").Run()
}
