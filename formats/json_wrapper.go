package formats

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// record reads a record, unless it is the whole file and looks like the wrapping of the real ones.
func (r *jsonReader) record() ([]byte, error) {
	whole := r.options.Records == nil && r.at.Offset == 0
	text, err := r.value()
	if whole && errors.Is(err, errRecordSize) {
		return nil, errorf(0, "%w; if the records are inside this object, say where, as in `records: $.data`", err)
	}
	if !whole || err != nil || r.PeekKind() != 0 {
		return text, err
	}
	object, _ := record.ParseJSON(text) // what is wrong with it is reported when it is parsed
	if path := firstList(object); path != "" && !namesHalf(object, r.options.Fields) {
		return nil, errorf(0, "the file is one object with a list inside: set `records: $%s` to read that list, or `records: $` to read the object as one record", path)
	}
	return text, nil
}

// namesHalf reports an object that has more than half of the schema's fields.
func namesHalf(object record.Value, fields []pipeline.Field) bool {
	wanted, count := foldedNames(fields), 0
	for name := range object.Members {
		if wanted[foldName(name)] {
			count++
		}
	}
	return 2*count > len(fields)
}

// firstList returns the path to the first array of objects, or empty one, near the top of an object.
func firstList(object record.Value, above ...string) string {
	for name, member := range object.Members {
		path := append(slices.Clip(above), pathStep(name))
		if text := member.Str(); member.IsArray() && (text[1] == '{' || text == "[]") {
			return strings.Join(path, "")
		}
		if member.IsObject() && len(path) < 3 {
			if found := firstList(member, path...); found != "" {
				return found
			}
		}
	}
	return ""
}

func pathStep(name string) string {
	if name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz_") == "" {
		return "." + name
	}
	quoted, _ := jsontext.AppendQuote(nil, name) // the name is valid UTF-8
	return "[" + string(quoted) + "]"
}
