package client

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// This file reads a DSN as hosts of databases give it: mysql://user:password@host:3306/name?ssl-mode=REQUIRED.

var (
	urlScheme = regexp.MustCompile(`(?i)^(jdbc:)?(mysql2?|mariadb)://`)
	// driversLogin matches the driver's own form, before which some tools put the scheme.
	driversLogin = regexp.MustCompile(`:.*@(tcp|unix)\(`)

	errMalformedURL = errors.New("is malformed: want mysql://user:password@host:3306/database, with the password's punctuation and spaces percent-encoded")
	errNoDatabase   = errors.New("names no database: want mysql://user:password@host:3306/database")
)

// tlsModes has the driver's value of tls for each value that other clients give their parameters for it.
var tlsModes = map[string]string{
	"disabled": "false", "disable": "false", "false": "false",
	"preferred": "preferred", "prefer": "preferred",
	"required": "skip-verify", "require": "skip-verify", "accept_invalid_certs": "skip-verify",
	"verify_ca": "true", "verify_identity": "true", "verify_full": "true", "strict": "true", "true": "true",
	`{"rejectunauthorized":true}`: "true", `{"rejectunauthorized":false}`: "skip-verify",
}

// parseURL takes what follows the scheme. Its errors quote no part of the login.
func parseURL(rest string) (*mysql.Config, error) {
	if driversLogin.MatchString(rest) {
		return parseDriversDSN(rest)
	}
	address, err := url.Parse("mysql://" + rest)
	if err != nil || address.Hostname() == "" || address.Fragment != "" {
		return nil, errMalformedURL
	}
	name := strings.Trim(address.Path, "/")
	given, err := url.ParseQuery(address.RawQuery)
	if err != nil || strings.Contains(name, "@") || (address.User == nil && !given.Has("user")) {
		return nil, errMalformedURL
	}
	if name == "" {
		return nil, errNoDatabase
	}
	server := "tcp(" + net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "3306")) + ")"
	if socket := given.Get("socket"); socket != "" {
		server = "unix(" + socket + ")"
	}
	parameters, err := driversParameters(given)
	if err != nil {
		return nil, err
	}
	config, err := parseDriversDSN(server + "/" + url.PathEscape(name) + "?" + parameters.Encode())
	if err != nil {
		return nil, err
	}
	password, _ := address.User.Password()
	config.User, config.Passwd = cmp.Or(address.User.Username(), given.Get("user")), cmp.Or(password, given.Get("password"))
	return config, nil
}

func driversParameters(given url.Values) (url.Values, error) {
	parameters := url.Values{}
	for name, values := range given {
		switch strings.ToLower(name) {
		case "socket", "user", "password":
		case "reconnect", "serverversion", "pool", "pool_timeout", "connection_limit", "connectionlimit", "timezone", "servertimezone": // for other clients
		case "ssl-mode", "ssl_mode", "sslmode", "sslaccept", "ssl", "usessl":
			mode, isKnown := tlsModes[strings.ReplaceAll(strings.ToLower(values[0]), "-", "_")]
			if !isKnown {
				return nil, fmt.Errorf("has %s=%.40q: want DISABLED, PREFERRED, REQUIRED or VERIFY_IDENTITY", name, values[0])
			}
			if !given.Has("tls") {
				parameters.Set("tls", mode)
			}
		default:
			parameters[name] = values
		}
	}
	return parameters, nil
}
