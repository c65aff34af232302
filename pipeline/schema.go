package pipeline

import (
	"cmp"
	"time"

	"github.com/gridnode/gridnode/pipeline/record"
)

// Field is one field of a pipeline's schema.
type Field struct {
	Name     string
	Type     string `key:"type" enum:"string,int,decimal,float,bool,date,timestamp,bytes,json" doc:"What the value is converted to. Without it, the value stays as it was read."`
	Required bool   `key:"required" doc:"Whether a missing, null or empty value is a violation."`
	// From is the field's name in the source. Parse sets it to Name if the definition gives none.
	From     string `key:"from" doc:"The field's name in the source, or a path such as customer.id."`
	Format   string `key:"format" doc:"How a date, timestamp or number is written."`
	Timezone string `key:"timezone" doc:"The zone of a timestamp that names none."`

	converter *record.Type // nil if there is no Type
}

func decodeSchema(at At) []Field {
	if !at.expect(mapNode, "a map from field names to types") {
		return nil
	}
	var fields []Field
	for key, value := range at.entries {
		f := Field{Name: key.name}
		before := at.parsing.faults
		if value.node.kind == scalarNode {
			value.name = "type"
			f.Type = value.choose(record.TypeNames())
		} else if value.expect(mapNode, "a type, or a map such as {type: int, required: true}") {
			value.decode(&f)
		}
		if f.From = cmp.Or(f.From, f.Name); at.parsing.faults == before {
			f.converter = f.newConverter(value)
		}
		fields = append(fields, f)
	}
	return fields
}

func (f *Field) newConverter(at At) *record.Type {
	var zone *time.Location
	var err error
	if f.Timezone != "" {
		if f.Type != "timestamp" && f.Type != "date" {
			at.Key("timezone").failf("only a timestamp or date takes a timezone")
		}
		zone, err = record.Zone(f.Timezone)
		at.Key("timezone").report(err)
	}
	if f.Type == "" {
		if f.Format != "" {
			at.Key("format").failf("a format needs a type")
		}
		return nil
	}
	t, err := record.NewType(kindNamed(f.Type), f.Format, zone)
	at.Key("format").report(err)
	return &t
}
