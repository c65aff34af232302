package pipeline

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/pipeline/record"
)

// beforeServer matches the part of a URL that leads up to a value which picks the
// server: all before the path or query, and a database's options that name a host.
var beforeServer = regexp.MustCompile(`(?i)^([^/?]*://)?[^/?]*$|^[^/?]*:/$|[?&](host|hostaddr|port|socket|server|failoverpartner)=[^&]*$`)

// reach is what a definition's templates could do with a secret.
type reach struct {
	namesSecret bool
	// serverParams pick a server that the pipeline calls.
	serverParams []string
}

// note takes in the template of a key.
func (r *reach) note(key string, t Template) {
	r.namesSecret = r.namesSecret || t.Uses("secrets")
	isURL := key == "url" || key == "token_url" || key == "endpoint" || key == "path" && strings.Contains(t.source, "://")
	if !isURL && !strings.EqualFold(key, "host") || strings.HasPrefix(t.source, "sqlite:") {
		return
	}
	before := ""
	for _, p := range t.parts {
		if !p.reference {
			before += p.text
		} else if name, ok := strings.CutPrefix(p.text, "params."); ok && beforeServer.MatchString(before) {
			r.serverParams = append(r.serverParams, name)
		}
	}
}

// PinServers keeps whoever gives a feed its params from choosing where a secret
// goes: in the definitions parsed from now on, such a param takes only the values
// that they name. It holds for params that come from records too.
func (r *Registry) PinServers() { r.pinServers = true }

func (r *reach) pin(params []Param) {
	for i := range params {
		params[i].pinned = r.namesSecret && slices.Contains(r.serverParams, params[i].Name)
	}
}

// checkChoice refuses a converted value that the declaration does not allow.
func (p *Param) checkChoice(v record.Value) error {
	switch {
	case v.IsNull() && p.Default.IsNull(), !p.Default.IsNull() && v.String() == p.Default.String(), slices.Contains(p.OneOf, v.String()):
		return nil
	case len(p.OneOf) > 0:
		return fmt.Errorf("it must be one of %s", strings.Join(p.OneOf, ", "))
	case p.pinned:
		return fmt.Errorf("it picks a server in a pipeline that names a secret, and this node has a --submit-token: list its values, as in `%s: {one_of: [a, b]}`", p.Name)
	}
	return nil
}
