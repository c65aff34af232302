package main

import (
	"errors"
	"fmt"
	"html"
	"math"
	"os"
	"slices"
	"strings"
)

// The chart's measures, in pixels.
const (
	chartWidth = 800
	plotLeft   = 340
	plotRight  = 720
	plotTop    = 36
	rowHeight  = 20
)

// The colours are mid-tones, because the chart has no background and cannot know the page's.
const (
	inkColour   = "#768390"
	metColour   = "#2f9e6e"
	shortColour = "#d9822b"
)

// writeChart draws each ratio that has a target as a bar from 1, on a log scale.
func (t *table) writeChart(path string) error {
	lines := slices.DeleteFunc(slices.Clone(t.lines), func(l *line) bool {
		return l.target == 0 || !(l.ratio > 0) || math.IsInf(l.ratio, 0)
	})
	if len(lines) == 0 {
		return errors.New("no ratio has a target; run a workload that has one, with its peer")
	}
	low, high := 0.5, 2.0
	for _, l := range lines {
		low, high = min(low, l.ratio, l.target), max(high, l.ratio, l.target)
	}
	low, high = low/1.2, high*1.2
	x := func(ratio float64) float64 {
		return plotLeft + (plotRight-plotLeft)*math.Log(ratio/low)/math.Log(high/low)
	}
	bottom := plotTop + len(lines)*rowHeight

	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="system-ui, sans-serif" font-size="12" fill="%s">`,
		chartWidth, bottom+24, inkColour)
	add(`<title>gridnode's ratios to its peers, and their targets</title>`)
	add(`<text x="%d" y="18" text-anchor="middle">Ratio to the peer, on a log scale; above 1 favours gridnode. ◆ is the target:`+
		` <tspan fill="%s">met</tspan> or <tspan fill="%s">short</tspan>.</text>`, chartWidth/2, metColour, shortColour)
	for _, tick := range []float64{0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000} {
		if tick < low || tick > high {
			continue
		}
		opacity := 0.25
		if tick == 1 {
			opacity = 1
		}
		add(`<path d="M%.1f %dV%d" stroke="%s" opacity="%g"/>`, x(tick), plotTop-4, bottom+4, inkColour, opacity)
		add(`<text x="%.1f" y="%d" text-anchor="middle">%g×</text>`, x(tick), bottom+18, tick)
	}
	for i, l := range lines {
		middle, colour := plotTop+i*rowHeight+rowHeight/2, metColour
		if l.ratio < l.target {
			colour = shortColour
		}
		add(`<text x="%d" y="%d" text-anchor="end">%s</text>`, plotLeft-8, middle+4, html.EscapeString(l.workload+" vs "+l.peer))
		add(`<rect x="%.1f" y="%d" width="%.1f" height="12" fill="%s"/>`, min(x(1), x(l.ratio)), middle-6, max(1, math.Abs(x(l.ratio)-x(1))), colour)
		add(`<path d="M%.1f %dl5 5-5 5-5-5z" stroke="#fff"/>`, x(l.target), middle-5)
		add(`<text x="%d" y="%d" text-anchor="end" font-weight="600" fill="%s">%.2f×</text>`, chartWidth-16, middle+4, colour, l.ratio)
	}
	add(`</svg>`)
	return os.WriteFile(path, []byte(svg.String()), 0o644)
}
