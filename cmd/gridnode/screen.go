package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/gridnode/gridnode/api"
)

type color string

const (
	bold   color = "1"
	faint  color = "2"
	red    color = "31"
	green  color = "32"
	yellow color = "33"
)

// screen is stdout or stderr. It keeps the first error of a write.
type screen struct {
	file              *os.File
	terminal, colored bool
	err               error
}

func newScreen(file *os.File) *screen {
	terminal := term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	return &screen{file: file, terminal: terminal, colored: terminal && os.Getenv("NO_COLOR") == ""}
}

func (s *screen) printf(format string, args ...any) {
	if s.err == nil {
		_, s.err = fmt.Fprintf(s.file, format, args...)
	}
}

func (s *screen) json(value any) {
	text, err := json.Marshal(value, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		s.err = err
	}
	s.printf("%s\n", text)
}

var paintCodes = regexp.MustCompile(`\x1b\[\d+m`)

func (s *screen) paint(c color, text string) string {
	if !s.colored || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

func (s *screen) state(state string) string {
	switch state {
	case api.Succeeded, "alive":
		return s.paint(green, state)
	case api.Failed:
		return s.paint(red, state)
	default:
		return s.paint(yellow, state)
	}
}

// table prints rows under a header, which may be nil. Cells must be plain already.
func (s *screen) table(indent string, header []string, rows [][]string) {
	if header != nil {
		painted := make([]string, len(header))
		for i, title := range header {
			painted[i] = s.paint(faint, title)
		}
		rows = append([][]string{painted}, rows...)
	}
	width := func(cell string) int { return runewidth.StringWidth(paintCodes.ReplaceAllString(cell, "")) }
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell))
		}
	}
	for _, row := range rows {
		line := indent
		for i, cell := range row {
			line += cell + strings.Repeat(" ", widths[i]-width(cell)+2)
		}
		s.printf("%s\n", strings.TrimRight(line, " "))
	}
}

// plain spells out control characters, so that users' data cannot drive the terminal.
func plain[T ~string](text T) string {
	var b strings.Builder
	for _, r := range string(text) {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// lines is plain for a text whose line breaks and tabs are meant.
func lines(text string) string {
	parts := strings.Split(strings.ReplaceAll(text, "\t", "  "), "\n")
	for i, part := range parts {
		parts[i] = plain(part)
	}
	return strings.Join(parts, "\n")
}

// brief is plain, cut to fit a table.
func brief[T ~string](text T) string { return runewidth.Truncate(plain(text), 80, "…") }

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// word quotes text for a command that the user may paste into a shell.
func word(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(plain(text), "'", `'\''`) + "'"
}

func number[T int | int64](n T) string { return humanize.Comma(int64(n)) }

func count[T int | int64](n T, noun string) string {
	return number(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

func elapsed(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(100 * time.Millisecond).String()
}

func ago(t time.Time) string { return humanize.Time(t) }
