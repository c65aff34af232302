package formats

import "github.com/gridnode/gridnode/pipeline/record"

// AppendCSVRow appends one or more values as a line of a CSV file, guarded against formulas.
func AppendCSVRow(dst []byte, values []record.Value) []byte {
	return csvWriter{delimiter: ','}.appendRow(dst, values)
}
