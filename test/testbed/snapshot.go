package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Snapshot is a copy of a directory and a database, to which both can be put back.
type Snapshot struct {
	dir, savedDir string
	db, savedDB   *Database
	// definitions has the statement that makes each table, with its next id.
	definitions map[string]string
}

// NewSnapshot is empty until Save.
func NewSnapshot(dir string, db *Database) (s *Snapshot, err error) {
	s = &Snapshot{dir: dir, db: db}
	if s.savedDB, err = db.Server.NewDatabase(); err != nil {
		return nil, err
	}
	s.savedDir, err = os.MkdirTemp("", "qp-snapshot")
	return s, err
}

// Save replaces the copy. Nothing may be writing to the directory or the database.
func (s *Snapshot) Save() error { return errors.Join(s.saveTables(), mirror(s.savedDir, s.dir)) }

// Restore puts every file and table back, and removes those made since.
func (s *Snapshot) Restore() error { return errors.Join(s.restoreTables(), mirror(s.dir, s.savedDir)) }

// Close deletes the copy.
func (s *Snapshot) Close() {
	s.savedDB.Drop()
	_ = os.RemoveAll(s.savedDir)
}

// WordPress's dates are zero by default, and tables are copied in no order.
const lenient = "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO', foreign_key_checks = 0;"

func (s *Snapshot) saveTables() error {
	tables, err := s.db.tableNames()
	if err != nil {
		return err
	}
	s.definitions = map[string]string{}
	script := lenient
	for _, table := range tables {
		var definition string
		if err := s.db.QueryRow("SHOW CREATE TABLE `"+table+"`").Scan(new(string), &definition); err != nil {
			return err
		}
		s.definitions[table] = definition
		script += fmt.Sprintf("DROP TABLE IF EXISTS `%[1]s`; CREATE TABLE `%[1]s` AS SELECT * FROM %[2]s.`%[1]s`;", table, s.db.Name)
	}
	_, err = s.savedDB.Exec(script)
	return err
}

func (s *Snapshot) restoreTables() error {
	tables, err := s.db.tableNames()
	if err != nil {
		return err
	}
	script := lenient
	for _, table := range tables {
		script += "DROP TABLE `" + table + "`;"
	}
	for table, definition := range s.definitions {
		script += fmt.Sprintf("%[1]s; INSERT INTO `%[2]s` SELECT * FROM %[3]s.`%[2]s`;", definition, table, s.savedDB.Name)
	}
	_, err = s.db.Exec(script + "SET sql_mode = DEFAULT, foreign_key_checks = 1")
	return err
}

// mirror makes one directory hold what another does, with its modes, times and links. It copies only what differs.
func mirror(to, from string) error {
	if err := removeWhatDiffers(to, from); err != nil {
		return err
	}
	if output, err := exec.Command("cp", "--archive", "--update", from+"/.", to).CombinedOutput(); err != nil {
		return fmt.Errorf("cp: %w\n%s", err, output)
	}
	return nil
}

func removeWhatDiffers(dir, model string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path, modelPath := filepath.Join(dir, entry.Name()), filepath.Join(model, entry.Name())
		has, hasErr := entry.Info()
		wants, wantsErr := os.Lstat(modelPath)
		switch {
		case hasErr != nil || wantsErr != nil || has.Mode() != wants.Mode():
			err = errors.Join(err, os.RemoveAll(path))
		case has.IsDir():
			err = errors.Join(err, removeWhatDiffers(path, modelPath))
		case has.Size() != wants.Size() || !has.ModTime().Equal(wants.ModTime()):
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

func (d *Database) tableNames() (names []string, err error) {
	rows, err := d.Query("SHOW TABLES")
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var name string
		if err := rows.Scan(&name); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, rows.Err()
}
