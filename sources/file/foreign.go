package file

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// checkIsData refuses what a server sends in place of an export, such as {"error": "denied"} or a web
// page: a table, or a file of a single record, that has nothing of the schema. With no required
// field it would pass for records whose fields are all null.
func checkIsData(first *record.Block, whole bool, fields []pipeline.Field) error {
	single, table := whole && len(first.Records) == 1 && !first.Header, first.Header && len(fields) > 1
	if len(fields) == 0 || len(first.Records) == 0 || !single && !table {
		return nil
	}
	names := first.Records[0].Schema.Names()
	for _, field := range fields {
		top, _, _ := strings.Cut(field.From, ".")
		top, _, _ = strings.Cut(top, "[")
		if field.Required || slices.ContainsFunc(names, func(name string) bool {
			name = strings.TrimSpace(name)
			return strings.EqualFold(name, field.From) || strings.EqualFold(name, top)
		}) {
			return nil // the gate names a required field that is missing
		}
	}
	return fmt.Errorf("the file has none of the schema's fields, such as %q, so it is not taken for data: it begins with %s",
		fields[0].From, record.Object(first.Records[0]).Excerpt())
}
