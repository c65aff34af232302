package pipeline

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/gridnode/gridnode/pipeline/internal/spelling"
	"github.com/gridnode/gridnode/pipeline/record"
)

// maxCodeBytes is the longest partition code.
const maxCodeBytes = 1 << 10

// Params are the values of a feed's params. After a trip through JSON, BindParams restores their types.
type Params map[string]record.Value

// Param is the declaration of a param.
type Param struct {
	Name        string
	Type        string       `key:"type" enum:"string,int,decimal,float,bool,date,timestamp,bytes,json" doc:"What a given value is converted to. Without it, the type of the default."`
	Default     record.Value `key:"default" doc:"The value when none is given."`
	Required    bool         `key:"required" doc:"Whether a value must be given. True unless there is a default."`
	Description string       `key:"description" doc:"What the param is for."`
	OneOf       []string     `key:"one_of" doc:"The only values that it takes, besides the default."`

	pinned bool // See Registry.PinServers.
}

func (p *parsing) checkParam(name string) error {
	switch {
	case slices.Contains(p.params, name):
		return nil
	case len(p.params) == 0:
		return fmt.Errorf("unknown param %q; declare it under params", name)
	}
	return fmt.Errorf("unknown param %q%s", name, spelling.Choices(name, p.params))
}

func decodeParams(at At) []Param {
	if !at.expect(mapNode, "a map of names") {
		return nil
	}
	var params []Param
	for key, value := range at.entries {
		p := Param{Name: key.name, Required: true}
		if !plainName.MatchString(p.Name) {
			key.failf("the name of a param may hold only letters, digits and _")
		}
		if value.node.kind == scalarNode {
			value.failf("write %s: {default: %s}, or %[1]s: {required: true}", p.Name, value.node.text)
			continue
		}
		if !value.decode(&p) {
			continue
		}
		if defaultAt := value.Key("default"); !defaultAt.absent {
			if value.Has("required") && p.Required {
				defaultAt.failf("a required param cannot have a default")
			}
			p.Required = false
			if p.Type == "string" && defaultAt.node.kind == scalarNode {
				p.Default = record.String(defaultAt.node.text)
			}
			var err error
			p.Default, err = p.convert(p.Default)
			defaultAt.report(err)
		}
		params = append(params, p)
	}
	return params
}

func kindNamed(name string) record.Kind {
	return record.KindString + record.Kind(slices.Index(record.TypeNames(), name))
}

func (p *Param) convert(v record.Value) (record.Value, error) {
	kind := p.Default.Kind()
	switch {
	case v.IsNull():
		return record.Null(), nil
	case v.IsString() && !utf8.ValidString(v.Str()):
		return v, errors.New("the value is not UTF-8 text")
	case p.Type != "":
		kind = kindNamed(p.Type)
	case p.Default.IsNumber():
		return v.Marked('.').AsNumber()
	case p.Default.IsNull() && v.Kind() != record.KindText:
		return v, nil
	case p.Default.IsNull():
		kind = record.KindString
	}
	if kind == record.KindString && v.IsString() {
		return record.String(v.Str()), nil
	}
	t := record.TypeOf(kind)
	return t.Convert(v.Marked('.'))
}

// BindParams checks the given params, types them and adds the defaults. Text
// from a command line is given as record.Text.
func (d *Definition) BindParams(given map[string]record.Value) (Params, error) {
	if len(given) > len(d.Params)+maxProblems {
		return nil, fmt.Errorf("%d params are given, and the pipeline has %d", len(given), len(d.Params))
	}
	var faults []error
	names := make([]string, len(d.Params))
	bound := Params{}
	for i, p := range d.Params {
		names[i] = p.Name
		v, isGiven := given[p.Name]
		if !isGiven {
			v = p.Default
		}
		v, err := p.convert(v)
		if err == nil {
			err = p.checkChoice(v)
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("param %s: %w", p.Name, err))
		} else if p.Required && v.IsNull() {
			faults = append(faults, fmt.Errorf("the param %s is required", p.Name))
		}
		bound[p.Name] = v
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("the pipeline %s has no param %q%s", d.Name, name, spelling.Choices(name, names))
		}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return bound, nil
}

// PartitionCode is the code of a feed with these bound params, or empty for
// none. requested, if not empty, takes the place of the definition's.
func (d *Definition) PartitionCode(params Params, requested string) (string, error) {
	code := requested
	switch {
	case requested != "" && d.Incremental != nil:
		return "", errors.New("an incremental pipeline takes no partition code from a request: feeds that overlap would read the same records")
	case requested == "none" || requested == "" && d.partitionCode.source == "none":
		return "", nil
	case requested != "":
	case d.partitionCode.IsZero():
		return d.defaultCode(params), nil
	default:
		var err error
		if code, err = d.partitionCode.Text(Env{Params: params}); err != nil {
			return "", err
		}
	}
	if code == "" || len(code) > maxCodeBytes {
		return "", fmt.Errorf("a partition code must be from 1 to %d bytes long, and this one has %d", maxCodeBytes, len(code))
	}
	return code, nil
}

// defaultCode reads as name?a=1&b=2. One that is too long ends in a hash of the whole.
func (d *Definition) defaultCode(params Params) string {
	query := url.Values{}
	for name, v := range params {
		if !v.IsNull() {
			query.Set(name, v.String())
		}
	}
	code := strings.TrimSuffix(d.Name+"?"+query.Encode(), "?")
	if len(code) > maxCodeBytes {
		code = code[:maxCodeBytes/2] + "#" + strconv.FormatUint(xxhash.Sum64String(code), 16)
	}
	return code
}
