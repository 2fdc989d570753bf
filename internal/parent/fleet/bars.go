package fleet

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/queuety-pool/queuety-pool/internal/operator/printable"
	"github.com/queuety-pool/queuety-pool/store"
)

// Bar is a machine's time: inside handlers, against the round trips around them.
type Bar struct {
	store.Machine
	Label, Caption string
	// Working and Waiting are percentages that add up to 100, or both zero if there was no job.
	Working, Waiting float64
}

// Bars makes a bar for each machine.
func Bars(machines []store.Machine) []Bar {
	bars := make([]Bar, len(machines))
	for i, m := range machines {
		bar := Bar{Machine: m, Label: printable.Text(fmt.Sprintf("%s · %s · %s", m.Machine, m.Run, m.Queues)), Caption: "no jobs"}
		if total := m.WorkingUS + m.WaitingUS; total > 0 {
			bar.Working = math.Round(1000*float64(m.WorkingUS)/float64(total)) / 10
			bar.Waiting = 100 - bar.Working
			bar.Caption = fmt.Sprintf("%d jobs, working %s (%.0f%%), waiting %s", m.Jobs, Span(m.WorkingUS), bar.Working, Span(m.WaitingUS))
		}
		bars[i] = bar
	}
	return bars
}

// Span writes microseconds to about three digits.
func Span(us int64) string {
	d, unit := time.Duration(us)*time.Microsecond, time.Microsecond
	for d >= 1000*unit && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit).String()
}

// Pairs returns a reading's keys and values in order, whatever they are.
func Pairs(reading json.RawMessage) (pairs [][2]string) {
	var values map[string]any
	decoder := json.NewDecoder(strings.NewReader(string(reading)))
	decoder.UseNumber()
	_ = decoder.Decode(&values)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, [2]string{key, fmt.Sprint(values[key])})
	}
	return pairs
}

// Draw draws the bars for a terminal.
func Draw(out io.Writer, bars []Bar) error {
	const cells = 30
	var drawing strings.Builder
	width := 0
	for _, bar := range bars {
		width = max(width, text.StringWidth(bar.Label))
	}
	for _, bar := range bars {
		working, rest := int(math.Round(bar.Working*cells/100)), "░"
		if bar.Working+bar.Waiting == 0 {
			rest = "·"
		}
		fmt.Fprintf(&drawing, "%s  %s%s  %s\n", text.Pad(bar.Label, width, ' '), strings.Repeat("█", working), strings.Repeat(rest, cells-working), bar.Caption)
	}
	_, err := io.WriteString(out, drawing.String()+"█ working: inside handlers   ░ waiting: database, pipes and encoding\n")
	return err
}

//go:embed bars.svg.tmpl
var svgSource string

var svg = template.Must(template.New("svg").Funcs(template.FuncMap{
	"top":   func(row int) int { return 52 + 62*row },
	"width": func(percent float64) string { return fmt.Sprintf("%.1f", 7.2*percent) },
}).Parse(svgSource))

// DrawSVG draws the bars as an image.
func DrawSVG(out io.Writer, bars []Bar) error { return svg.Execute(out, bars) }
