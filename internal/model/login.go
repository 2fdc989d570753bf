package model

// Login is how a site connects to its database. A DSN cannot spell all of them: not a user with a
// colon, a socket with an @, or a password that is not UTF-8 and has to pass through JSON.
type Login struct {
	Network  string `json:"network"`
	Address  string `json:"address"`
	User     []byte `json:"user"`
	Password []byte `json:"password"`
	Name     string `json:"name"`
	TLS      bool   `json:"tls"`
}
