package doctor

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/linux/crontab"
)

func TestOnlyCrontabLinesThatThePoolReplacesCanGo(t *testing.T) {
	www := t.TempDir()
	for _, root := range []string{"/shop", "/shop/blog", "/shop2"} {
		if err := errors.Join(os.MkdirAll(www+root+"/wp-content", 0o755), os.WriteFile(www+root+"/wp-load.php", nil, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(os.Symlink("shop", www+"/current"), os.Symlink("shop", www+"/my shop"), os.WriteFile(www+"/wp-cli.yml", []byte("path: shop"), 0o644)); err != nil {
		t.Fatal(err)
	}
	site := takeover{
		runners: []string{"wp-cron.php", "cron event run --due-now", "queuety work"}, queues: []string{"default", "mail"},
		root: www + "/shop", addresses: []string{"shop.test", ""}, servesAllSites: true,
	}
	partOfNetwork := site
	partOfNetwork.isNetwork, partOfNetwork.servesAllSites = true, false
	for command, want := range map[string][2]bool{
		"php WWW/shop/wp-cron.php >/dev/null 2>&1":                                             {true, false},
		"cd WWW/current/; php -q wp-cron.php":                                                  {true, false},
		"cd WWW/shop && wp  cron event\trun --due-now":                                         {true, false},
		`wp --path="WWW/shop" cron event run --due-now`:                                        {true, false},
		"wp --path=WWW/shop --url=https://shop.test/ cron event run --due-now":                 {true, true},
		"wp --path=WWW/shop --url=shop.test/de cron event run --due-now":                       {},
		"wget -qO- 'https://u:p@WWW.Shop.test/wp-cron.php?doing_wp_cron'":                      {true, true},
		"curl -H 'Host: shop.test' http://127.0.0.1/wp-cron.php":                               {true, true},
		"wp queuety work --path=WWW/shop --queue=mail,Default":                                 {true, false},
		`cd "WWW/my shop" && php8.2 wp-cron.php`:                                               {true, false},
		`nice -n 5 php WWW/my\ shop/wp-cron.php`:                                               {true, false},
		"php $SITE/wp-cron.php":                                                                {true, false},
		"php ~/shop/wp-cron.php":                                                               {true, false},
		"cd shop2 && cd ../shop && php wp-cron.php":                                            {true, false},
		"cd shop; (cd /tmp; true); php wp-cron.php":                                            {true, false},
		"cd WWW && php /opt/wp-cli.phar cron event run --due-now":                              {true, false},
		"flock -n /tmp/lock -c 'cd shop && wp queuety work'":                                   {true, false},
		"cd shop; for url in $(wp site list); do wp cron event run --due-now --url=$url; done": {true, false},
		`curl "shop.test/wp-cron.php?doing_wp_cron&t=$(date +\%s)"`:                            {true, true},

		"lynx -dump https://shop.test/wp-cron.php":                          {true, true},
		"curl https://shop.test/wp-cron.php https://other.test/wp-cron.php": {},
		"php -l WWW/shop/wp-cron.php":                                       {},
		"cd WWW/shop; php WWW/shop2/wp-cron.php":                            {},
		"cd WWW/shop && curl -s https://other.test/wp-cron.php":             {},
		"cd WWW/shop && cd ../shop2 && php wp-cron.php":                     {},
		"cd WWW/shop && cd $OTHER && wp cron event run --due-now":           {},
		"cd WWW/shop && wp @staging cron event run --due-now":               {},
		"cd WWW/shop && wp --ssh=staging cron event run --due-now":          {},
		"cd WWW/shop && wp cron event run my_nightly_hook":                  {},
		"cd WWW/shop && wp cron event run --all":                            {},
		"sudo docker exec staging sh -c 'php WWW/shop/wp-cron.php'":         {},
		"timeout 60 ssh staging php WWW/shop/wp-cron.php":                   {},
		"wget 'https://shop.test/wp-cron.php?import_key=K&import_id=1'":     {},
		"curl -d import_key=K https://shop.test/wp-cron.php":                {},
		"php-cgi WWW/shop/wp-cron.php import_key=K":                         {},
		"tar czf /backup/x.tgz WWW/shop/wp-cron.php":                        {},
		"echo % php WWW/shop/wp-cron.php":                                   {},
		"php WWW/shop/wp-cron.php '":                                        {},
		"wp queuety work --path=WWW/shop --queue=mail,imports":              {},
		"wp action-scheduler run --path=WWW/shop":                           {},
		"wp db export --path=WWW/shop":                                      {},
		"php WWW/shop2/wp-cron.php >>WWW/shop/log":                          {},
		"php WWW/shop/blog/wp-cron.php":                                     {},
		"cd WWW/shop && wp --path=blog cron event run --due-now":            {},
		"wp --path=WWW/shop2 --url=shop.test cron event run --due-now":      {},
		"curl https://shop.test/blog/wp-cron.php":                           {},
		"curl https://staging.shop.test/wp-cron.php -e shop.test":           {},
		"for site in WWW/*; do php $site/wp-cron.php; done # no name":       {},
	} {
		text := strings.NewReplacer("WWW.", "WWW.", "WWW", www).Replace("HOME=WWW\nSITE = 'WWW/shop'\n* * * * * " + command)
		commands := crontab.Parse(text, crontab.Line{User: "root"})[0].Commands()
		if got := [2]bool{slices.ContainsFunc(commands, site.covers), slices.ContainsFunc(commands, partOfNetwork.covers)}; got != want {
			t.Errorf("%s: a site and a part of a network: got %v, want %v", command, got, want)
		}
	}
}

func TestAStepNamesTheCrontabOfItsLines(t *testing.T) {
	root := t.TempDir()
	const request = "curl https://shop.test/wp-cron.php"
	err := errors.Join(os.MkdirAll(root+"/etc/cron.d", 0o755), os.MkdirAll(root+"/var/spool/cron/crontabs", 0o755),
		os.WriteFile(root+"/etc/cron.d/shop", []byte("MAILTO=\"\"\r\n\r\n# * * * * * root "+request+"\r\n @hourly root "+request+"\r\n"), 0o644),
		os.WriteFile(root+"/etc/cron.d/shop.dpkg-old", []byte("@hourly root "+request), 0o644),
		os.WriteFile(root+"/var/spool/cron/crontabs/anna", []byte("1 * * * * "+request+"\n2 * * * * true\n3 * * * * "+request+" -su anna:secret && mysqldump -psecret"), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	e := Exam{crontab: crontab.ReadFiles(root), takeover: takeover{runners: []string{"wp-cron.php"}, addresses: []string{"shop.test"}}}
	const rest = " what starts the site's own runners, and keep any other command on the same line."
	want := []Step{
		step("Remove from "+root+"/etc/cron.d/shop"+rest, "@hourly root "+request),
		step("Remove from the crontab of anna (`sudo crontab -e -u anna`)"+rest, "1 * * * * "+request, "3 * * * * "+request+" … && …"),
	}
	if got := e.crontabSteps(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
