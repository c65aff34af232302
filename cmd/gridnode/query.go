package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// tableRows is how many rows are lined up at a time, so that a long result needs little memory.
	tableRows = 1000
	// printBytes is how much CSV or JSON is gathered for one write.
	printBytes = 64 << 10
)

func (a *app) queryCommand() *cobra.Command {
	var request api.QueryRequest
	var asCSV bool
	cmd := &cobra.Command{
		Use:   "query SQL [ARG...]",
		Short: "Run SQL over the grid's tables",
		Long:  "Run SQL over the grid's tables. Each ARG is the text of one ? in the SQL. With - for SQL, it is read from standard input.",
		Example: "  gridnode query 'SELECT rule, count(*) FROM violations GROUP BY 1'\n" +
			"  gridnode query --csv 'SELECT * FROM orders WHERE country = ?' NZ > orders.csv",
		Args: cobra.MinimumNArgs(1),
	}
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	cmd.Flags().BoolVar(&request.Stale, "stale", false, "read from any replica, which may miss the latest writes")
	a.anywhere(cmd, func(ctx context.Context, s session, args []string) error {
		if request.SQL = args[0]; request.SQL == "-" {
			text, err := io.ReadAll(os.Stdin)
			if request.SQL = strings.TrimPrefix(string(text), "\ufeff"); err != nil {
				return err
			}
		}
		for _, arg := range args[1:] {
			request.Args = append(request.Args, record.String(arg).AppendJSON(nil))
		}
		rows, err := s.Query(ctx, request)
		if err != nil {
			return err
		}
		defer rows.Close()
		switch {
		case a.json:
			return a.printJSON(rows)
		case asCSV:
			return a.printCSV(rows)
		}
		return a.printTable(rows)
	})
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
	return cmd
}

// eachRow visits rows until they end, or cannot be printed any more.
func (a *app) eachRow(rows *client.Rows, visit func([]record.Value)) (err error) {
	values := make([]record.Value, len(rows.Columns))
	for a.out.err == nil && rows.Next() {
		for i, text := range rows.Row() {
			if values[i], err = record.ParseJSON(text); err != nil {
				return err
			}
		}
		visit(values)
	}
	return rows.Err()
}

// printWhenFull returns what is left of the buffer.
func (a *app) printWhenFull(buffer []byte) []byte {
	if len(buffer) < printBytes {
		return buffer
	}
	a.out.printf("%s", buffer)
	return buffer[:0]
}

func (a *app) printTable(rows *client.Rows) error {
	var header []string
	for _, name := range rows.Columns {
		header = append(header, brief(name))
	}
	var lines [][]string
	total := 0
	err := a.eachRow(rows, func(values []record.Value) {
		line := make([]string, len(values))
		for i, v := range values {
			if line[i] = plain(v.String()); v.IsNull() {
				line[i] = a.out.paint(faint, "NULL")
			}
		}
		if lines, total = append(lines, line), total+1; len(lines) == tableRows {
			a.out.table("", header, lines)
			header, lines = nil, nil
		}
	})
	switch {
	case err != nil:
		return err
	case len(rows.Columns) == 0:
		a.out.printf("%s changed\n", count(rows.End().Changed, "row"))
	default:
		if a.out.table("", header, lines); a.out.terminal {
			a.errOut.printf("%s\n", a.errOut.paint(faint, count(total, "row")+" from "+count(rows.End().Partitions, "partition")))
		}
	}
	return nil
}

func (a *app) printCSV(rows *client.Rows) error {
	var buffer []byte
	var names []record.Value
	for _, name := range rows.Columns {
		names = append(names, record.String(name))
	}
	if names != nil {
		buffer = formats.AppendCSVRow(buffer, names)
	}
	err := a.eachRow(rows, func(values []record.Value) { buffer = a.printWhenFull(formats.AppendCSVRow(buffer, values)) })
	a.out.printf("%s", buffer)
	return err
}

// printJSON prints an api.QueryResult, a row to a line.
func (a *app) printJSON(rows *client.Rows) error {
	buffer, err := json.Marshal(rows.QueryHead)
	if err != nil {
		return err
	}
	buffer = append(buffer[:len(buffer)-1], `,"rows":[`...)
	separator := "\n"
	if err := a.eachRow(rows, func(values []record.Value) {
		buffer, separator = a.printWhenFull(record.Array(values...).AppendJSON(append(buffer, separator...))), ",\n"
	}); err != nil {
		return err
	}
	end, err := json.Marshal(rows.End())
	if err == nil {
		a.out.printf("%s\n],%s\n", buffer, end[1:])
	}
	return err
}
