// Package account looks up the system's users, and turns root into one of them.
package account

import (
	"cmp"
	"errors"
	"math"
	"os/user"
	"strconv"
	"strings"
)

// User is a user of the system.
type User struct {
	// Name is the number, for a user that has no entry in /etc/passwd.
	Name, Home string
	UID, GID   int
	Groups     []int
}

// Named returns the user with that name or number.
func Named(name string) (User, error) {
	for _, spelling := range []string{name, strings.ToLower(name)} {
		if entry, err := user.Lookup(spelling); err == nil {
			return ofEntry(entry), nil
		}
	}
	uid, err := strconv.ParseUint(name, 10, 32)
	if err != nil || uid == math.MaxUint32 { // to the kernel, the highest means "no change"
		return User{}, errors.New("/etc/passwd has no such user; give a name from there, or a number")
	}
	return WithID(int(uid), 0), nil
}

// WithID returns the user with that number. One that has no entry, as is common in a container, gets the group
// gid, or in place of root's group the one with its own number.
func WithID(uid, gid int) User {
	if entry, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return ofEntry(entry)
	}
	gid = cmp.Or(gid, uid)
	return User{Name: strconv.Itoa(uid), Home: "/", UID: uid, GID: gid, Groups: []int{gid}}
}

// Stranger returns a user who has no entry, and so owns nothing and can log in nowhere. Neither Debian nor systemd gives these numbers out.
func Stranger() User {
	for uid := 65533; ; uid-- {
		if u := WithID(uid, uid); u.Name == strconv.Itoa(uid) {
			return u
		}
	}
}

// OfGroup returns the user who has the same name as that group.
func OfGroup(gid int) (found User, exists bool) {
	group, err := user.LookupGroupId(strconv.Itoa(gid))
	if err != nil {
		return found, false
	}
	entry, err := user.Lookup(group.Name)
	if err != nil {
		return found, false
	}
	return ofEntry(entry), true
}

func ofEntry(entry *user.User) User {
	u := User{Name: entry.Username, Home: cmp.Or(entry.HomeDir, "/"), UID: number(entry.Uid), GID: number(entry.Gid)}
	groups, _ := entry.GroupIds() // a container may have no /etc/group
	for _, group := range groups {
		u.Groups = append(u.Groups, number(group))
	}
	return u
}

// number reads an id that package user has already checked.
func number(id string) int {
	n, _ := strconv.Atoi(id)
	return n
}

// IsRoot reports whether the user is root, under any name.
func (u User) IsRoot() bool { return u.UID == 0 }
