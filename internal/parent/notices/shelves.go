package notices

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
)

// shelf keeps a book. It has an edit made to the book as that is now, and may have it made more than once.
type shelf interface {
	edit(ctx context.Context, change func(now time.Time, b *book)) error
}

// edited returns a book's text after the change. One that cannot be read starts afresh.
func edited(text []byte, now time.Time, change func(time.Time, *book)) (after []byte, hasChanged bool) {
	var b book
	if json.Unmarshal(text, &b) != nil {
		b = book{}
	}
	before, _ := json.Marshal(b)
	change(now.UTC(), &b)
	after, _ = json.Marshal(b)
	return after, !bytes.Equal(before, after)
}

// sharedShelf is the receiver's row, which all the pools edit by the database's clock.
type sharedShelf struct {
	db       *client.DB
	receiver string
}

// edit takes no lock, so a pool that freezes holds up no other. It starts again if another has been quicker.
func (s sharedShelf) edit(ctx context.Context, change func(time.Time, *book)) error {
	identity := sha256.Sum256([]byte(s.receiver))
	for {
		var nowMS, revision int64
		var text []byte
		_, err := s.db.One(ctx, `SELECT ROUND(1000 * UNIX_TIMESTAMP(NOW(3))), COALESCE(revision, 0), book FROM (SELECT 1) one LEFT JOIN {receivers} ON identity = ?`,
			[]any{identity[:]}, &nowMS, &revision, &text)
		if err != nil {
			return err
		}
		text, hasChanged := edited(text, time.UnixMilli(nowMS), change)
		if !hasChanged {
			return nil
		}
		var written int64
		if revision == 0 {
			written, err = s.db.Exec(ctx, `INSERT IGNORE INTO {receivers} VALUES (?, 1, ?)`, identity[:], text)
		} else {
			written, err = s.db.Exec(ctx, `UPDATE {receivers} SET revision = revision + 1, book = ? WHERE identity = ? AND revision = ?`, text, identity[:], revision)
		}
		if written > 0 || err != nil {
			return err
		}
	}
}

// ownShelf is for what must be told without the database. It is a file, which outlasts a restart and which the pools
// of one machine share. Where there can be no file, it is memory.
type ownShelf struct {
	path string
	text []byte
}

func newOwnShelf(config Config, receiver string) *ownShelf {
	name := fmt.Sprintf("queuety-pool-notices-%d-%.8x", os.Geteuid(), sha256.Sum256([]byte(config.Queue+"\x00"+receiver)))
	return &ownShelf{path: filepath.Join(cmp.Or(config.Folder, os.TempDir()), name)}
}

func (s *ownShelf) edit(_ context.Context, change func(time.Time, *book)) error {
	if _, err := os.Lstat(s.path); err != nil {
		if _, hasChanged := edited(s.text, time.Now(), change); !hasChanged {
			return nil // a pool that has never had trouble makes no file
		}
	}
	if file := s.lock(); file != nil {
		defer func() { _ = file.Close() }()
		if stored, _ := io.ReadAll(file); json.Valid(stored) {
			s.text = stored
		}
		defer func(before []byte) {
			if !bytes.Equal(before, s.text) && file.Truncate(0) == nil {
				_, _ = file.WriteAt(s.text, 0)
			}
		}(s.text)
	}
	s.text, _ = edited(s.text, time.Now(), change)
	return nil
}

// lock returns nil unless the file is this user's own, since anyone may make one of that name.
func (s *ownShelf) lock() *os.File {
	file, err := os.OpenFile(s.path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return nil
	}
	var stat unix.Stat_t
	isOwn := unix.Fstat(int(file.Fd()), &stat) == nil && int(stat.Uid) == os.Geteuid() && stat.Nlink == 1 && stat.Mode&unix.S_IFMT == unix.S_IFREG
	if !isOwn || unix.Flock(int(file.Fd()), unix.LOCK_EX) != nil {
		_ = file.Close()
		return nil
	}
	return file
}
