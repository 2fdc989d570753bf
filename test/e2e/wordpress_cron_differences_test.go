//go:build wordpress || host

package e2e

// cronDifferences is all that an action or event may see or leave differently under the pool. docs/sources.md gives the reasons.
//
// Each entry has patterns for a name, its value under wp-cron.php and its value under the pool. A name begins with its moment:
// "config" is the first line of wp-config.php, "boot" is up to the job, "job" is its start, and "work" is what it changed.
// "shutdown" and "end" are what had changed since then, in that hook and after it. "left" is a row or file.
var cronDifferences = []difference{
	// PHP is the command line's.
	{`job process sapi`, `"fpm-fcgi"`, `"cli"`},
	{`job ini (cgi\.\w+|fastcgi\.\w+|fpm\.config)`, `.+`, ``},
	{`job ini cli\.\w+`, ``, `.+`},
	// There is no connection, and the site does not record which web server it has.
	{`(config|job) server REMOTE_PORT`, `"\d+"`, `.*`},
	{`(config|job) server SERVER_SOFTWARE`, `"nginx/[\d.]+"`, `.*`},
	{`job global is_nginx`, `true`, `false`},
}
