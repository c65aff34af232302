package record

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var formatParts = regexp.MustCompile(`%.|Y+|y+|M+|m+|D+|d+|H+|h+|S+|s+|Z+|X+|E+|[A-Za-z0-9]|[^%A-Za-z0-9]+`)

var layoutParts = map[string]string{
	"YYYY": "2006", "yyyy": "2006", "YY": "06", "yy": "06",
	"MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1", "mmm": "Jan", "mm": "01", "m": "1",
	"DD": "02", "dd": "02", "D": "2", "d": "2", "EEEE": "Monday", "EEE": "Mon",
	"HH": "15", "H": "15", "hh": "03", "h": "3", "ss": "05", "SS": "05", "A": "PM", "a": "PM",
	"SSS": "000", "SSSSSS": "000000", "Z": "Z07:00", "XXX": "Z07:00", "ZZ": "Z0700", "T": "T",

	"%Y": "2006", "%y": "06", "%m": "01", "%d": "02", "%b": "Jan", "%B": "January", "%a": "Mon", "%A": "Monday",
	"%H": "15", "%I": "03", "%M": "04", "%S": "05", "%f": "000000", "%p": "PM", "%z": "Z0700", "%F": "2006-01-02", "%T": "15:04:05",
}

// Layout turns a format such as DD/MM/YYYY HH:mm or %d/%m/%Y %H:%M into a layout
// of package time. One for reading must give a year, and lets leading zeros be left out.
func Layout(format string, reading bool) (string, error) {
	if strings.Contains(format, "2006") && !strings.Contains(format, "MST") {
		return format, nil // a layout already; time.Parse would take any unknown zone name for UTC
	}
	parts := formatParts.FindAllString(format, -1)
	isField := func(i int) bool { return i >= 0 && i < len(parts) && layoutParts[parts[i]] != "" }
	var layout strings.Builder
	hasYear := false
	for i, part := range parts {
		piece, known := layoutParts[part]
		switch {
		case !known && !strings.ContainsAny(strings.ToLower(part), "%abcdefghijklmnopqrstuvwxyz0123456789"):
			piece = part
		case !known:
			return "", fmt.Errorf("%q has no meaning in the format %q; write one like DD/MM/YYYY HH:mm:ss, or unix or unix_ms", part, format)
		case piece == "01" && part[0] != '%' && afterHour(parts[:i]):
			piece = "04"
		case piece == "03" && !strings.ContainsAny(format, "aAp"):
			piece = "15"
		case reading && (piece == "01" || piece == "02" || piece == "03") && !isField(i-1) && !isField(i+1) && (i == 0 || parts[i-1] != "_"):
			piece = piece[1:]
		case reading && strings.HasPrefix(piece, "000"):
			piece = "999999999"
		}
		hasYear = hasYear || strings.Contains(piece, "06")
		layout.WriteString(piece)
	}
	if reading && !hasYear {
		return "", fmt.Errorf("the format %q has no year; write one like DD/MM/YYYY HH:mm:ss, or unix or unix_ms", format)
	}
	return layout.String(), nil
}

// afterHour tells minutes from months, which people write with the same letter.
func afterHour(before []string) bool {
	for i := len(before) - 1; i >= 0; i-- {
		if _, isField := layoutParts[before[i]]; isField {
			return before[i][0] == 'H' || before[i][0] == 'h'
		}
	}
	return false
}

// Zone returns the IANA zone of that name. The machine's own zone is refused, since nodes may differ.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("unknown time zone %q; write one like Europe/Paris or UTC", name)
	}
	return zone, nil
}

var leadingDays = regexp.MustCompile(`^(\d{1,5})d`)

// ParseDuration reads what time.ParseDuration does, after an optional number of days.
func ParseDuration(s string) (time.Duration, error) {
	days, rest := 0, s
	if match := leadingDays.FindStringSubmatch(s); match != nil {
		days, _ = strconv.Atoi(match[1])
		rest = cmp.Or(s[len(match[0]):], "0")
	}
	d, err := time.ParseDuration(rest)
	total := d + time.Duration(days)*24*time.Hour
	if err != nil || d < 0 || total < 0 {
		return 0, fmt.Errorf("%q is not a duration; write one like 500ms, 30s, 5m, 2h or 7d", s)
	}
	return total, nil
}
