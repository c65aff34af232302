package record

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // zones must mean the same on every node, whatever is installed
)

// The instants that ISO 8601 writes with four digits of year.
const (
	firstSecond = -62167219200
	lastSecond  = 253402300799
)

// epochScales gives the decimal places of a second that each numeric format counts in.
var epochScales = map[string]int32{"unix": 0, "unix_ms": 3}

var errNoSuchDay = errors.New("no such day")

// TimestampInRange is Timestamp for an instant that may lie outside the years 0 to 9999.
func TimestampInRange(t time.Time) (Value, error) {
	if t.Unix() < firstSecond || t.Unix() > lastSecond {
		return Value{}, errors.New("the time is outside the years 0 to 9999")
	}
	return Timestamp(t), nil
}

func (t *Type) toTime(v Value) (Value, error) {
	var when time.Time
	var zoned bool
	var err error
	switch {
	case v.IsTime():
		when, zoned = v.Time(), v.kind == KindTimestamp && !v.Zoneless()
	case !v.IsString() && !v.IsNumber():
		return v, t.mismatch(v)
	case t.layout != "":
		when, err = time.Parse(t.layout, v.String())
		if zoned = strings.Contains(t.layout, "07"); err != nil {
			return v, fmt.Errorf("%s is not a %s in the format %s", v.Excerpt(), t.kind, t.format)
		}
	case t.format != "":
		return t.fromEpoch(v)
	default:
		if when, zoned, err = t.readTime(v); err != nil {
			return v, err
		}
	}
	if t.kind == KindDate {
		if hour, minute, second := when.Clock(); hour+minute+second+when.Nanosecond() != 0 && t.layout == "" {
			return v, fmt.Errorf("%s has a time of day, which a date would lose; use the type timestamp", v.Excerpt())
		}
		return Date(when), nil
	}
	if !zoned && t.zone != nil {
		if when, err = inZone(when, t.zone); err != nil {
			return v, fmt.Errorf("%s %w", v.Excerpt(), err)
		}
	}
	return TimestampInRange(when)
}

func (t *Type) fromEpoch(v Value) (Value, error) {
	exact, err := t.toExact(v)
	if err != nil {
		return v, err
	}
	seconds := exact.Big()
	seconds.Exponent -= epochScales[t.format]
	whole, fraction, _ := strings.Cut(seconds.Text('f'), ".")
	sec, err := strconv.ParseInt(whole, 10, 64)
	if err != nil || sec <= firstSecond || sec > lastSecond {
		return v, fmt.Errorf("%s, read as %s, is outside the years 0 to 9999", v.Excerpt(), t.format)
	}
	nanos := int64(nanoseconds(fraction))
	if seconds.Negative {
		nanos = -nanos
	}
	when := time.Unix(sec, nanos).UTC()
	if t.kind == KindTimestamp {
		return Timestamp(when), nil
	}
	if t.zone != nil {
		when = when.In(t.zone)
	}
	return Date(when), nil
}

// inZone finds the one instant at which the clocks of zone show wall.
func inZone(wall time.Time, zone *time.Location) (time.Time, error) {
	var found time.Time
	matches := 0
	for _, side := range [...]time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(side).In(zone).Zone()
		instant := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := instant.Zone(); actual != offset || matches > 0 && instant.Equal(found) {
			continue
		}
		if matches++; matches > 1 {
			return wall, fmt.Errorf("came twice in %s, as %s and %s; it needs its offset",
				zone, found.Format(time.RFC3339), instant.Format(time.RFC3339))
		}
		found = instant
	}
	if matches == 0 {
		return wall, fmt.Errorf("never came in %s: the clocks went forward", zone)
	}
	return found, nil
}

var (
	clockPattern = regexp.MustCompile(`(?i)^(.+?)(?:T|,? +(?:at )?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? *([AP]M)? *` +
		`(Z|UTC|GMT)?(?:([-+])(\d\d):?(\d\d)?(?: UTC)?)?$`)
	weekdayPattern = regexp.MustCompile(`(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +`)
	ordinalPattern = regexp.MustCompile(`(\d)(?:st|nd|rd|th)\b`)
	dateSeparators = regexp.MustCompile(`[-/., ]+`)
)

// readTime reads every spelling that has one reading. Without a zone, the result is the wall time in UTC.
func (t *Type) readTime(v Value) (when time.Time, zoned bool, err error) {
	s := v.String()
	layout := time.DateOnly
	if len(s) > len(layout) {
		if layout = time.DateTime; s[len(time.DateOnly)] == 'T' {
			layout = time.RFC3339
		}
	}
	if when, err = time.Parse(layout, s); err == nil {
		return when, layout == time.RFC3339, nil
	}
	const longestTime = 80
	if len(s) > longestTime {
		return when, false, t.mismatch(v)
	}
	if when, err = time.Parse("20060102T150405Z0700", s); err == nil {
		return when, true, nil
	}
	clock := clockPattern.FindStringSubmatch(s)
	if clock != nil {
		s = clock[1]
	}
	when, err = readDay(s)
	switch whole, _, _ := strings.Cut(s, "."); {
	case errors.Is(err, errNoSuchDay) && len(whole) == 5 && strings.Trim(s, "0123456789.") == "":
		return when, false, fmt.Errorf("%w; if it is a spreadsheet's number for a day, format the column as dates and save it again", t.mismatch(v))
	case errors.Is(err, errNoSuchDay) && strings.Trim(s, "0123456789") == "":
		return when, false, fmt.Errorf("%w; for a count of seconds or milliseconds, set format: unix or format: unix_ms", t.mismatch(v))
	case errors.Is(err, errNoSuchDay):
		return when, false, fmt.Errorf("%w; if it is one, give the field a format such as DD/MM/YY", t.mismatch(v))
	case err != nil || clock == nil:
		return when, false, err
	}
	number := func(group int) int { n, _ := strconv.Atoi(clock[group]); return n }
	hour, half := number(2), strings.ToUpper(clock[6])
	if hour > 23 || number(3) > 59 || number(4) > 59 || half != "" && (hour == 0 || hour > 12) || number(9) > 23 || number(10) > 59 {
		return when, false, t.mismatch(v)
	}
	if half != "" {
		if hour %= 12; half == "PM" {
			hour += 12
		}
	}
	offset := number(9)*3600 + number(10)*60
	if clock[8] == "-" {
		offset = -offset
	}
	year, month, day := when.Date()
	when = time.Date(year, month, day, hour, number(3), number(4), nanoseconds(clock[5]), time.FixedZone("", offset))
	return when, clock[7] != "" || clock[8] != "", nil
}

func nanoseconds(fraction string) int {
	n, _ := strconv.Atoi((fraction + "000000000")[:9])
	return n
}

func readDay(s string) (time.Time, error) {
	plain := ordinalPattern.ReplaceAllString(weekdayPattern.ReplaceAllString(s, ""), "$1")
	plain = strings.Replace(dateSeparators.ReplaceAllString(plain, " "), "Sept ", "Sep ", 1)
	for _, layout := range [...]string{"2006 1 2", "20060102", "2 Jan 2006", "Jan 2 2006", "2 January 2006", "January 2 2006", "2006 Jan 2"} {
		if day, err := time.Parse(layout, plain); err == nil {
			return day, nil
		}
	}
	dayFirst, dayErr := time.Parse("2 1 2006", plain)
	monthFirst, monthErr := time.Parse("1 2 2006", plain)
	switch {
	case dayErr != nil && monthErr != nil:
		return dayFirst, errNoSuchDay
	case dayErr != nil:
		return monthFirst, nil
	case monthErr != nil || dayFirst.Equal(monthFirst) || strings.Contains(s, "."): // where dots are used, the day comes first
		return dayFirst, nil
	}
	separator := dateSeparators.FindString(s)
	return dayFirst, fmt.Errorf("%q could be %s or %s; give the field a format that starts DD%[4]sMM%[4]sYYYY or MM%[4]sDD%[4]sYYYY",
		s, dayFirst.Format(time.DateOnly), monthFirst.Format(time.DateOnly), separator)
}
