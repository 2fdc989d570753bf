// Package pauses stores which handlers, hooks and groups an operator has paused.
package pauses

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// All is the name that pauses a whole source.
const All = "*"

// longestName is in characters, and Most is how many a source of a site may have.
const longestName, Most = 255, 64

// List is a source's pauses on one site, each with when it began.
type List = jobs.Rules[time.Time]

// HasAll reports whether the whole source is paused.
func HasAll(list List) bool {
	return slices.ContainsFunc(list, func(pause jobs.Rule[time.Time]) bool { return pause.Name == All })
}

// Table is where a source's pauses on one site are.
type Table struct {
	DB *client.DB
	// Name is as statements have it. Blog is zero in a table that is the site's own.
	Name   string
	Blog   uint64
	Source jobs.Source
}

// Read lists them. A site where no pool has made its tables has none.
func (t Table) Read(ctx context.Context) (list List, err error) {
	err = t.DB.Each(ctx, `SELECT name, UNIX_TIMESTAMP(paused_at) FROM `+t.Name+` WHERE blog = ? AND source = ?`, []any{t.Blog, string(t.Source)},
		func(rows *sql.Rows) error {
			var name string
			var since int64
			err := rows.Scan(&name, &since)
			list = append(list, jobs.Rule[time.Time]{Name: name, Value: time.Unix(since, 0)})
			return err
		})
	if dberr.MissingTable(err) {
		return nil, nil
	}
	list.Sort()
	return list, err
}

// Fingerprint is an expression that changes with a site's pauses, and is NULL for none. Its argument is Blog.
func Fingerprint(table string) string {
	return `(SELECT SUM(CRC32(CONCAT(source, ' ', name))) FROM ` + table + ` WHERE blog = ?)`
}

// CheckName takes one from jobs.RuleName.
func CheckName(name string) error {
	if strings.TrimPrefix(name, jobs.GroupPrefix) == "" {
		return errors.New("the name is empty")
	}
	return jobs.CheckName("handler", name, longestName)
}

// Set pauses or resumes what has exactly that name. A pause that is there already keeps its time.
func (t Table) Set(ctx context.Context, name string, paused bool) error {
	list, err := t.Read(ctx)
	isPaused := slices.ContainsFunc(list, func(pause jobs.Rule[time.Time]) bool { return pause.Name == name })
	switch {
	case err != nil || isPaused == paused:
	case !paused:
		_, err = t.DB.Exec(ctx, `DELETE FROM `+t.Name+` WHERE blog = ? AND source = ? AND name = ?`, t.Blog, string(t.Source), name)
	case len(list) >= Most:
		err = fmt.Errorf("%d names are paused already, which is the most; use a * in place of several", Most)
	default:
		_, err = t.DB.Exec(ctx, `INSERT IGNORE INTO `+t.Name+` VALUES (?, ?, ?, NOW())`, t.Blog, string(t.Source), name)
	}
	return err
}
