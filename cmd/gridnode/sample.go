package main

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"

	"github.com/mattn/go-runewidth"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/pipeline/record"
)

// A table of records is cut to these; --json has them whole.
const (
	sampleCellWidth = 40
	sampleColumns   = 100
)

func (a *app) describeSample(sample *gridnode.Sample) {
	if a.out.printf("\n"); len(sample.Records) > 0 {
		header, rows := recordTable(sample.Records)
		a.out.table("  ", header, rows)
	} else {
		a.out.printf("No record would be delivered from the pages read.\n")
	}
	var rows [][]string
	for _, v := range sample.Violations {
		rows = append(rows, append(violationRow(api.Violation{Rule: v.Rule, Message: v.Message, Position: api.Position(v.Position)}), brief(string(v.Record))))
	}
	if len(rows) > 0 {
		a.out.printf("\nWould be rejected:\n")
		a.out.table("  ", append(slices.Clip(violationHeader), "RECORD"), rows)
	}
	for _, warning := range sample.Warnings {
		a.errOut.printf("\n%s %s\n", a.errOut.paint(yellow, "Warning:"), plain(warning))
	}
	if len(sample.Schema) > 0 {
		a.out.printf("\nA schema to start from:\n\nschema:\n")
	}
	for _, field := range sample.Schema {
		a.out.printf("  %s\n", schemaLine(field))
	}
}

func recordTable(records []json.RawMessage) (header []string, rows [][]string) {
	cell := func(text string) string { return runewidth.Truncate(plain(text), sampleCellWidth, "…") }
	columns := map[string]int{}
	for _, text := range records {
		object, _ := record.ParseJSON(text) // a sample's records are JSON
		var row []string
		for name, value := range object.Members {
			column, known := columns[name]
			if !known && len(header) == sampleColumns {
				continue
			}
			if !known {
				column, header = len(header), append(header, cell(name))
				columns[name] = column
			}
			row = append(row, make([]string, len(header)-len(row))...)
			if row[column] = cell(value.String()); value.IsNull() {
				row[column] = "null"
			}
		}
		rows = append(rows, row)
	}
	return header, rows
}

var (
	plainKey = regexp.MustCompile(`^[\pL_]([\pL\d_ -]*[\pL\d_])?$`)
	nullKey  = regexp.MustCompile(`^(?i:null)$`)
)

func schemaLine(field gridnode.SampleField) string {
	line := field.Name
	if !plainKey.MatchString(line) || nullKey.MatchString(line) {
		line = strconv.Quote(line)
	}
	if field.Format != "" {
		line += ": {type: " + field.Type + ", format: " + field.Format + "}"
	} else {
		line += ": " + field.Type
	}
	if field.Note != "" {
		line += " # " + field.Note
	}
	return line
}
