package render

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/queuety-pool/queuety-pool/internal/operator"
)

// Bars draws the bars for a terminal.
func Bars(out io.Writer, bars []operator.Bar) error {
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

// BarsSVG draws the bars as an image.
func BarsSVG(out io.Writer, bars []operator.Bar) error { return svg.Execute(out, bars) }
