package httpsource

import (
	"regexp"
	"slices"
	"strings"
)

// The grammar is RFC 8288's. Commas and semicolons separate nothing inside angle
// brackets or quotes, so the header cannot simply be split on them.
const linkParam = `\s*;\s*([^\s=;,]*)(?:\s*=\s*("(?:[^"\\]|\\.)*"|[^\s;,]*))?`

var (
	linkPattern      = regexp.MustCompile(`<([^>]*)>((?:` + linkParam + `)*)`)
	linkParamPattern = regexp.MustCompile(linkParam)
)

// nextLink returns the target of the first link whose relation is next.
func nextLink(headers []string) (target string, ok bool) {
	for _, link := range linkPattern.FindAllStringSubmatch(strings.Join(headers, ","), -1) {
		for _, param := range linkParamPattern.FindAllStringSubmatch(strings.ToLower(link[2]), -1) {
			if param[1] == "rel" && slices.Contains(strings.Fields(strings.Trim(param[2], `"'`)), "next") {
				return strings.TrimSpace(link[1]), true
			}
		}
	}
	return "", false
}
