// Package render prints rows as a table, JSON or CSV, keeping users' text as text.
package render

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"

	"github.com/queuety-pool/queuety-pool/internal/operator/printable"
)

// The formats.
const (
	Table = "table"
	JSON  = "json"
	CSV   = "csv"
)

// Rows is a listing. Its cells are for a table and for CSV, and Data is the same for JSON.
type Rows struct {
	Columns []string
	Cells   [][]any
	Data    any
}

// Without drops those of the columns that it has. Data stays whole.
func (r Rows) Without(columns ...string) Rows {
	for _, column := range columns {
		at := slices.Index(r.Columns, column)
		if at < 0 {
			continue
		}
		r.Columns = slices.Delete(r.Columns, at, at+1)
		for i, cells := range r.Cells {
			r.Cells[i] = slices.Delete(cells, at, at+1)
		}
	}
	return r
}

// Print writes the listing.
func (r Rows) Print(out io.Writer, format string) error {
	switch format {
	case JSON:
		return r.printJSON(out)
	case CSV:
		return r.printCSV(out)
	}
	writer := table.NewWriter()
	header := table.Row{}
	for _, column := range r.Columns {
		header = append(header, column)
	}
	writer.AppendHeader(header)
	for _, cells := range r.Cells {
		row := make(table.Row, len(cells))
		for i, cell := range cells {
			switch cell.(type) {
			case int64, uint64, int:
				row[i] = cell // so that it is aligned as a number
			default:
				row[i] = printable.Text(Text(cell))
			}
		}
		writer.AppendRow(row)
	}
	writer.Style().Options = table.OptionsNoBordersAndSeparators
	writer.SuppressTrailingSpaces()
	_, err := fmt.Fprintln(out, writer.Render())
	return err
}

func (r Rows) printJSON(out io.Writer) error {
	text, err := json.MarshalIndent(r.Data, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, printable.JSON(string(text)))
	return err
}

func (r Rows) printCSV(out io.Writer) error {
	lines := [][]string{r.Columns}
	for _, cells := range r.Cells {
		line := make([]string, len(cells))
		for i, cell := range cells {
			line[i] = printableCell(Text(cell))
			if looksLikeFormula(cell) {
				line[i] = "'" + line[i]
			}
		}
		lines = append(lines, line)
	}
	return csv.NewWriter(out).WriteAll(lines)
}

// looksLikeFormula reports whether a spreadsheet would run the cell.
func looksLikeFormula(cell any) bool {
	text, _ := cell.(string)
	return text != "" && strings.ContainsRune("=+-@\t\r", rune(text[0]))
}

// Text is a cell as text; NULL is empty.
func Text(cell any) string {
	switch value := cell.(type) {
	case nil:
		return ""
	case json.RawMessage:
		return string(value)
	}
	return fmt.Sprint(cell)
}
