package doctor

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/linux/crontab"
)

func TestOnlyCrontabLinesThatThePoolReplacesCanGo(t *testing.T) {
	www := t.TempDir()
	if err := errors.Join(os.MkdirAll(www+"/shop/blog", 0o755), os.Mkdir(www+"/shop2", 0o755), os.Symlink("shop", www+"/current")); err != nil {
		t.Fatal(err)
	}
	site := takeover{
		runners: []string{"wp-cron.php", "cron event run", "queuety work"}, queues: []string{"default", "mail"},
		folders: []string{www + "/shop"}, addresses: []string{"shop.test", ""}, servesAllSites: true,
	}
	partOfNetwork := site
	partOfNetwork.isNetwork, partOfNetwork.servesAllSites = true, false
	for command, want := range map[string][2]bool{
		"php WWW/shop/wp-cron.php >/dev/null 2>&1":                        {true, false},
		"cd WWW/current/; php -q wp-cron.php":                             {true, false},
		"cd WWW/shop && wp  cron event\trun --due-now":                    {true, false},
		`wp --path="WWW/shop" cron event run --due-now`:                   {true, false},
		"wp --path=WWW/shop --url=https://shop.test/ cron event run":      {true, true},
		"wp --path=WWW/shop --url=shop.test/de cron event run":            {true, false},
		"wget -qO- 'https://u:p@WWW.Shop.test/wp-cron.php?doing_wp_cron'": {true, true},
		"curl -H 'Host: shop.test' http://127.0.0.1/wp-cron.php":          {true, true},
		"wp queuety work --path=WWW/shop --queue=mail,Default":            {true, false},

		"wp queuety work --path=WWW/shop --queue=mail,imports":        {},
		"wp action-scheduler run --path=WWW/shop":                     {},
		"wp db export --path=WWW/shop":                                {},
		"php WWW/shop2/wp-cron.php >>WWW/shop/log":                    {},
		"php WWW/shop/blog/wp-cron.php":                               {},
		"cd WWW/shop && wp --path=blog cron event run":                {},
		"wp --path=WWW/shop2 --url=shop.test cron event run":          {},
		"curl https://shop.test/blog/wp-cron.php":                     {},
		"curl https://staging.shop.test/wp-cron.php -e shop.test":     {},
		"for site in WWW/*; do php $site/wp-cron.php; done # no name": {},
	} {
		line := crontab.Line{Text: "* * * * * " + strings.ReplaceAll(command, "WWW/", www+"/")}
		if got := [2]bool{site.covers(line), partOfNetwork.covers(line)}; got != want {
			t.Errorf("%s: a site and a part of a network: got %v, want %v", command, got, want)
		}
	}
}

func TestAStepNamesTheCrontabOfItsLines(t *testing.T) {
	root := t.TempDir()
	const request = "curl https://shop.test/wp-cron.php"
	err := errors.Join(os.MkdirAll(root+"/etc/cron.d", 0o755), os.MkdirAll(root+"/var/spool/cron/crontabs", 0o755),
		os.WriteFile(root+"/etc/cron.d/shop", []byte("MAILTO=\"\"\r\n\r\n# * * * * * root "+request+"\r\n @hourly root "+request+"\r\n"), 0o644),
		os.WriteFile(root+"/var/spool/cron/crontabs/anna", []byte("1 * * * * "+request+"\n2 * * * * true\n3 * * * * "+request), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	e := Exam{crontab: crontab.ReadFiles(root), takeover: takeover{runners: []string{"wp-cron.php"}, addresses: []string{"shop.test"}}}
	const rest = " what starts the site's own runners, and keep any other command on the same line."
	want := []Step{
		step("Remove from "+root+"/etc/cron.d/shop"+rest, "@hourly root "+request),
		step("Remove from the crontab of anna (`sudo crontab -e -u anna`)"+rest, "1 * * * * "+request, "3 * * * * "+request),
	}
	if got := e.crontabSteps(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
