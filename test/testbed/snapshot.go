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

// TakeSnapshot copies them. Nothing may be writing to either.
func TakeSnapshot(dir string, db *Database) (s *Snapshot, err error) {
	s = &Snapshot{dir: dir, db: db, definitions: map[string]string{}}
	if s.savedDB, err = db.Server.NewDatabase(); err != nil {
		return nil, err
	}
	if s.savedDir, err = os.MkdirTemp("", "qp-snapshot"); err != nil {
		return nil, err
	}
	if err := errors.Join(s.saveTables(), copyInto(s.savedDir, dir)); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Restore puts every file and table back, and removes those made since.
func (s *Snapshot) Restore() error { return errors.Join(s.restoreTables(), s.restoreFiles()) }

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
	script := lenient
	for _, table := range tables {
		var definition string
		if err := s.db.QueryRow("SHOW CREATE TABLE `"+table+"`").Scan(new(string), &definition); err != nil {
			return err
		}
		s.definitions[table] = definition
		script += fmt.Sprintf("CREATE TABLE `%[1]s` AS SELECT * FROM %[2]s.`%[1]s`;", table, s.db.Name)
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

func (s *Snapshot) restoreFiles() error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, entry.Name())))
	}
	return errors.Join(err, copyInto(s.dir, s.savedDir))
}

// copyInto copies what a directory holds, with its modes, times and links.
func copyInto(to, from string) error {
	if output, err := exec.Command("cp", "--archive", from+"/.", to).CombinedOutput(); err != nil {
		return fmt.Errorf("cp: %w\n%s", err, output)
	}
	return nil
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
