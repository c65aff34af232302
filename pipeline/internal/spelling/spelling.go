// Package spelling finds the name that a user probably meant.
package spelling

import (
	"fmt"
	"strings"
	"unicode"
)

// longest bounds the names compared, since the cost is quadratic.
const longest = 64

// Suggest returns `; did you mean "x"?` for the nearest valid name, or nothing if none is near.
func Suggest(name string, valid []string) string {
	best, bestDistance := "", len(name)/3+2
	for _, candidate := range valid {
		a, b := strings.ToLower(name), strings.ToLower(candidate)
		d := distance(a, b)
		if min(len(a), len(b)) >= 3 && (strings.Contains(a, b) || strings.Contains(b, a)) {
			d = min(d, 2)
		}
		if d < bestDistance && d < max(len(a), len(b)) {
			best, bestDistance = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// Choices is Suggest or, when no name is near, a list of the valid ones.
func Choices(name string, valid []string) string {
	if hint := Suggest(name, valid); hint != "" || len(valid) == 0 {
		return hint
	}
	return "; choose from " + List(valid)
}

// List joins names for a message, leaving out those past the first few dozen.
func List(names []string) string {
	const most = 40
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// IsTypo reports whether two names are one slip of the hand apart. Short names,
// and numbered ones such as line1 and line2, are taken to differ on purpose.
func IsTypo(a, b string) bool {
	if min(len(a), len(b)) < 4 || max(len(a)-len(b), len(b)-len(a)) > 1 {
		return false
	}
	a, b = strings.ToLower(a), strings.ToLower(b)
	if strings.TrimRightFunc(a, unicode.IsDigit) == strings.TrimRightFunc(b, unicode.IsDigit) {
		return a == b
	}
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b)) <= 2 && distance(a, b) == 1
}

// distance counts insertions, deletions, changes and swaps of neighbours.
func distance(a, b string) int {
	if len(a) > longest || len(b) > longest {
		return len(a) + len(b)
	}
	var rows [3][longest + 1]int
	for i := 0; i <= len(a); i++ {
		row, above, twoAbove := &rows[i%3], &rows[(i+2)%3], &rows[(i+1)%3]
		for j := 0; j <= len(b); j++ {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = above[j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				row[j] = 1 + min(twoAbove[j-2], above[j], row[j-1])
			default:
				row[j] = 1 + min(above[j-1], above[j], row[j-1])
			}
		}
	}
	return rows[len(a)%3][len(b)]
}
