package client

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/queuety-pool/queuety-pool/internal/database"
)

func driverConfig(location database.Location) (*mysql.Config, error) {
	if location.Login != nil {
		return loginConfig(location.Login), nil
	}
	config, err := parseDSN(location.DSN)
	if err != nil {
		return nil, fmt.Errorf("the DSN %w", err)
	}
	return config, nil
}

// CheckDSN says what is wrong with a DSN, as the end of a sentence about it.
func CheckDSN(dsn string) error {
	config, err := parseDSN(dsn)
	if err != nil {
		return err
	}
	knownNetwork := strings.HasPrefix(config.Net, "tcp") || config.Net == "unix"
	if config.DBName == "" || !knownNetwork {
		return errMalformed
	}
	return nil
}

var (
	errMalformed = errors.New("is malformed: want mysql://user:password@host:3306/database, user:password@tcp(host:3306)/database, or user:password@unix(/socket)/database")
	variableName = regexp.MustCompile(`^[\w.@]+$`)
)

func parseDSN(dsn string) (*mysql.Config, error) {
	if scheme := urlScheme.FindString(dsn); scheme != "" {
		return parseURL(dsn[len(scheme):])
	}
	return parseDriversDSN(dsn)
}

func parseDriversDSN(dsn string) (config *mysql.Config, err error) {
	defer func() {
		// The driver panics at this one parameter.
		if recover() != nil {
			config, err = nil, errors.New("has the parameter strict, which the driver no longer has; remove it")
		}
	}()
	config, err = mysql.ParseDSN(dsn)
	if err != nil {
		return nil, errMalformed // the driver's message can quote the password
	}
	// The driver sends the server what it does not know itself, as variables to set.
	for name := range config.Params {
		if strings.HasPrefix(strings.ToLower(name), "pass") { // the server would quote its value
			return nil, fmt.Errorf("has the parameter %.40q; give the password after the user's name and a colon", name)
		}
		if !variableName.MatchString(name) {
			return nil, fmt.Errorf("has the parameter %.40q, which is neither the driver's nor a variable of the server; for TLS, give tls=true, and a private CA in SSL_CERT_FILE", name)
		}
	}
	return config, nil
}

func loginConfig(login *database.Login) *mysql.Config {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName = login.Network, login.Address, login.Name
	config.User, config.Passwd = string(login.User), string(login.Password)
	// PHP gives the password to a server that asks for it, as one does for PAM and LDAP accounts.
	config.AllowCleartextPasswords = true
	if login.TLS {
		config.TLSConfig = "skip-verify" // as mysqli does with MYSQLI_CLIENT_SSL alone
	}
	return config
}
