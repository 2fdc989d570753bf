package console

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
)

// gate lets in whoever has shown the link's token, or the password if there is one. Either is traded for a session, which a cookie names.
type gate struct {
	password, token string
	address         net.TCPAddr
	// The cookie is named for the port, since a browser sends it to every port of a host.
	cookie   string
	sessions sessions
	log      *slog.Logger
	// guessing is held through the wait after a wrong password, so that more connections bring no more guesses.
	guessing sync.Mutex
}

const afterWrongPassword = 500 * time.Millisecond

func newGate(password string, on net.Listener, log *slog.Logger) *gate {
	address := *on.Addr().(*net.TCPAddr)
	return &gate{password: password, token: rand.Text(), address: address, cookie: fmt.Sprint("queuety_console_", address.Port), log: log}
}

func (g *gate) link() string {
	address, query := g.address, "?token="+g.token
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if g.password != "" {
		query = ""
	}
	return "http://" + address.String() + "/" + query
}

func (g *gate) hasAdmitted(r *http.Request) bool {
	cookie, err := r.Cookie(g.cookie)
	return err == nil && g.sessions.has(cookie.Value)
}

// isSame takes as long whatever the two have in common.
func isSame(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

func (g *gate) guard(private http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		hasToken := g.password == "" && r.Method == http.MethodGet && isSame(strings.TrimSpace(query.Get("token")), g.token)
		query.Del("token")
		wanted := link(path.Base("/"+r.URL.Path), query)
		switch {
		case hasToken:
			g.admit(w, r, wanted) // which takes the token out of the address bar and the history
		case g.hasAdmitted(r):
			private.ServeHTTP(w, r)
		case r.Method == http.MethodGet:
			g.refuse(w, wanted, "")
		default:
			g.refuse(w, "", "Nothing was changed.")
		}
	})
}

// logIn reads the form before it takes its turn, and answers after it, so that a slow client holds up no other.
func (g *gate) logIn(w http.ResponseWriter, r *http.Request) {
	next, password := r.PostFormValue("next"), strings.TrimSpace(r.PostFormValue("password"))
	isRight, err := g.judge(r, password)
	switch {
	case err != nil:
		http.Error(w, "The password was not checked, since the connection was closed.", http.StatusBadRequest)
	case isRight:
		g.admit(w, r, next)
	default:
		g.refuse(w, next, "That is not the password.")
	}
}

// judge passes over a client that has hung up, which must not hold the others up. It may still be reading, so it must learn nothing.
func (g *gate) judge(r *http.Request, password string) (isRight bool, err error) {
	g.guessing.Lock()
	defer g.guessing.Unlock()
	if err := r.Context().Err(); err != nil {
		return false, err
	}
	if g.password != "" && isSame(password, g.password) {
		return true, nil
	}
	g.log.Warn("a wrong password was given", "from", r.RemoteAddr)
	time.Sleep(afterWrongPassword)
	return false, nil
}

func (g *gate) admit(w http.ResponseWriter, r *http.Request, next string) {
	isBehindTLS := strings.HasPrefix(r.Header.Get("Origin"), "https:")
	http.SetCookie(w, &http.Cookie{Name: g.cookie, Value: g.sessions.begin(), HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: isBehindTLS})
	g.log.Info("an operator has signed in", "from", r.RemoteAddr)
	redirect(w, next)
}

func (g *gate) logOut(w http.ResponseWriter, r *http.Request) {
	if cookie, err := r.Cookie(g.cookie); err == nil {
		g.sessions.end(cookie.Value)
		g.log.Info("an operator has signed out", "from", r.RemoteAddr)
	}
	http.SetCookie(w, &http.Cookie{Name: g.cookie, MaxAge: -1})
	redirect(w, "")
}

func (g *gate) refuse(w http.ResponseWriter, next, complaint string) {
	pages.Send(w, http.StatusUnauthorized, templates["login"], struct {
		HasPassword     bool
		Next, Complaint string
	}{g.password != "", next, complaint})
}

// link is the relative address of one of the console's pages. It leaves out the values that are empty.
func link(page string, query url.Values) string {
	given := url.Values{}
	for name, values := range query {
		for _, value := range values {
			if value != "" {
				given.Add(name, value)
			}
		}
	}
	address := url.URL{Path: "./" + strings.Trim(page, "/."), RawQuery: given.Encode()}
	return address.String()
}

// ownLink makes an address from a form into one of the console's own, whatever it was.
func ownLink(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "./"
	}
	fragment := url.URL{Fragment: parsed.Fragment}
	return link(path.Base(parsed.Path), parsed.Query()) + fragment.String()
}

// redirect keeps the address relative, which http.Redirect would not.
func redirect(w http.ResponseWriter, address string) {
	w.Header().Set("Location", ownLink(address))
	w.WriteHeader(http.StatusSeeOther)
}
