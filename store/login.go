package store

import (
	"errors"

	"github.com/go-sql-driver/mysql"

	"github.com/queuety-pool/queuety-pool/internal/model"
)

// DSNOf spells a login as well as a DSN can, for a child that reads nothing else.
func DSNOf(login *model.Login) string { return loginConfig(login).FormatDSN() }

func driverConfig(database model.Database) (*mysql.Config, error) {
	if database.Login != nil {
		return loginConfig(database.Login), nil
	}
	config, err := mysql.ParseDSN(database.DSN)
	if err != nil {
		// The driver's message can quote the password.
		return nil, errors.New("the DSN is malformed: want user:password@tcp(host:3306)/database")
	}
	return config, nil
}

func loginConfig(login *model.Login) *mysql.Config {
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
