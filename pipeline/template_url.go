package pipeline

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

var hostValue = regexp.MustCompile(`^[A-Za-z0-9_.:-]+$`)

// URL fills in a URL, escaping each value for the place that it is in. A
// reference at the very start is the base URL, and is taken as it is. A query
// parameter whose whole value is null is left out.
func (t Template) URL(env Env) (string, error) {
	var built string
	dropped := false
	for i, p := range t.parts {
		if !p.reference {
			if built += p.text; dropped { // the & that led from the parameter to the next
				built, dropped = built[:len(built)-len(p.text)]+strings.TrimPrefix(p.text, "&"), false
			}
			continue
		}
		v, err := env.lookup(p.text)
		if err != nil {
			return "", err
		}
		endsParameter := i == len(t.parts)-1 || !t.parts[i+1].reference && t.parts[i+1].text[0] == '&'
		if v.IsNull() && endsParameter && strings.Contains(built, "?") && strings.HasSuffix(built, "=") {
			built, dropped = built[:strings.LastIndexAny(built, "?&")+1], true
			continue
		}
		piece := v.String()
		if i > 0 {
			if piece, err = escapeAfter(built, piece); err != nil {
				return "", Permanentf("${%s} in %q: %w", p.text, t.source, err)
			}
		}
		built += piece
	}
	if dropped {
		built = built[:len(built)-1]
	}
	return built, nil
}

// escapeAfter escapes a value for the part of a URL that follows prefix.
func escapeAfter(prefix, value string) (string, error) {
	_, afterScheme, hasScheme := strings.Cut(prefix, "://")
	switch {
	case strings.ContainsAny(prefix, "?#"):
		return url.QueryEscape(value), nil
	case hasScheme && !strings.Contains(afterScheme, "/"):
		if !hostValue.MatchString(value) {
			return "", errors.New("a value in the host of a URL may hold only letters, digits and . : _ -")
		}
		return value, nil
	case strings.Trim(value, ".") == "":
		return "", errors.New("a value in the path of a URL cannot be empty or only dots")
	}
	return url.PathEscape(value), nil
}
