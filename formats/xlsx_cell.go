package formats

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// sheetDigits is how many digits of a number a spreadsheet keeps. Any further ones are binary noise.
	sheetDigits = 15
	// The serial numbers of 1970-01-01, of 1900-03-01, before which spreadsheets count a leap day
	// that never was, and of 10000-01-01.
	serialUnix, serialMarch, serialEnd = 25569, 61, 2958466
	days1904                           = 1462
	millisPerDay                       = 24 * 60 * 60 * 1000
)

// style is what a cell's number format says that its number means.
type style struct {
	date, clock bool
	width       int // of a code whose leading zeros are shown
}

// builtInStyle follows ECMA-376 part 1, 18.8.30, with the ids of its East Asian and Thai locales.
func builtInStyle(id int) style {
	within := func(from, to int) bool { return from <= id && id <= to }
	clock := within(18, 22) || within(32, 35) || within(45, 47) || within(75, 80)
	return style{clock: clock, date: id == 22 || id == 77 || !clock && (within(14, 17) || within(27, 36) || within(50, 58) || within(71, 81))}
}

var (
	elapsed  = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	literals = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p`)
)

func customStyle(format string) style {
	if len(format) > 1 && strings.Trim(format, "0") == "" {
		return style{width: len(format)}
	}
	format = strings.ToLower(format)
	bare := literals.ReplaceAllString(format, "")
	clock := strings.ContainsAny(bare, "hs") || elapsed.MatchString(format)
	return style{clock: clock, date: strings.ContainsAny(bare, "yd") || !clock && strings.Contains(bare, "m")}
}

func (b *book) readStyles(part string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var listing struct {
		Custom []format `xml:"numFmts>numFmt"`
		Cells  []format `xml:"cellXfs>xf"`
	}
	err := b.decode(part, &listing)
	custom := map[int]style{}
	for _, f := range listing.Custom {
		custom[f.ID] = customStyle(f.Code)
	}
	for _, f := range listing.Cells {
		s, found := custom[f.ID]
		if !found {
			s = builtInStyle(f.ID)
		}
		b.styles = append(b.styles, s)
	}
	return err
}

// cell returns the value of a cell with that type, style and content. An error such as #N/A is its text.
func (b *book) cell(kind []byte, styleIndex int, content []byte) (record.Value, error) {
	if len(content) == 0 {
		return record.Text(""), nil
	}
	switch string(kind) {
	case "s":
		text, err := b.sharedText(content)
		return record.Text(text), err
	case "b":
		return record.Bool(string(content) == "1" || string(content) == "true"), nil
	case "", "n":
		if styleIndex < len(b.styles) {
			return b.number(content, b.styles[styleIndex]), nil
		}
		return b.number(content, style{}), nil
	}
	return record.Text(record.View(unescapeCodes(content))), nil
}

func (b *book) number(digits []byte, s style) record.Value {
	f, err := strconv.ParseFloat(record.View(digits), 64)
	switch {
	case err != nil || math.IsInf(f, 0) || math.IsNaN(f):
		return record.Text(record.View(digits))
	case s.date && f >= 0 && f < serialEnd:
		return b.moment(f, s)
	case s.clock && !s.date && f >= 0 && f < serialEnd:
		return clockTime(f)
	case s.width > 0 && f >= 0 && f < 1e15 && f == math.Trunc(f):
		return record.Text(fmt.Sprintf("%0*d", s.width, int64(f)))
	}
	whole := bytes.IndexByte(digits, '.') < 0
	if (whole || len(digits) <= sheetDigits+1) && isPlainNumber(digits) {
		return record.Number(record.View(digits))
	}
	f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'e', sheetDigits-1, 64), 64)
	return record.Number(record.View(jsontext.AppendFloat(nil, max(min(f, math.MaxFloat64), -math.MaxFloat64), 64)))
}

// isPlainNumber reports whether a number is written as JSON would, and with no exponent.
func isPlainNumber(digits []byte) bool {
	digits = bytes.TrimPrefix(digits, []byte("-"))
	for i, c := range digits {
		if (c < '0' || c > '9') && (c != '.' || i == 0 || i == len(digits)-1) {
			return false
		}
	}
	return len(digits) < 2 || digits[0] != '0' || digits[1] == '.'
}

// moment returns a date, or the text of a date and time: that has no zone until the schema gives it one.
func (b *book) moment(serial float64, s style) record.Value {
	switch {
	case b.is1904:
		serial += days1904
	case serial < 1:
		return clockTime(serial)
	case serial < serialMarch-1:
		serial++
	case serial < serialMarch:
		return record.Text("1900-02-29")
	}
	millis := int64(math.Round(serial*millisPerDay)) - serialUnix*millisPerDay
	when := time.UnixMilli(millis).UTC()
	if millis%millisPerDay == 0 && !s.clock {
		return record.Date(when)
	}
	return record.WallText(when)
}

func clockTime(days float64) record.Value {
	millis := int64(math.Round(days * millisPerDay))
	return record.Text(fmt.Sprintf("%02d:%s", millis/3_600_000, time.UnixMilli(millis).UTC().Format("04:05.999")))
}
