package formats

import "strings"

// guard makes a spreadsheet show a cell as text.
const guard = '\''

// needsGuard reports text that a spreadsheet would run as a formula. Text that only looks guarded
// needs a guard too, so that reading can take exactly one off.
func needsGuard(text string) bool {
	for len(text) > 0 && (text[0] == guard || text[0] <= ' ') {
		text = text[1:]
	}
	if len(text) < 2 {
		return false
	}
	switch text[0] {
	case '=', '@':
		return true
	case '+', '-':
		return !isUnsignedNumber(text[1:])
	}
	return false
}

func isUnsignedNumber(text string) bool {
	const digits = "0123456789"
	rest := strings.TrimLeft(text, digits+".,")
	if len(rest) == len(text) {
		return false
	}
	if len(rest) > 1 && (rest[0] == 'e' || rest[0] == 'E') {
		if rest = rest[1:]; len(rest) > 1 && (rest[0] == '+' || rest[0] == '-') {
			rest = rest[1:]
		}
		rest = strings.TrimLeft(rest, digits)
	}
	return rest == ""
}

func unguard(text string) string {
	if len(text) > 0 && text[0] == guard && needsGuard(text) {
		return text[1:]
	}
	return text
}
