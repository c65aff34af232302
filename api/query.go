package api

import "encoding/json"

// The media types in which POST /v1/query answers, by Accept. JSON is the default.
const (
	// MediaRows is JSON Lines for programs: a QueryHead, an array for each row,
	// and a QueryEnd. A stream without its QueryEnd has been cut short.
	MediaRows = "application/vnd.gridnode.rows+jsonl"
	// MediaJSONLines is an object for each row.
	MediaJSONLines = "application/jsonl"
	MediaCSV       = "text/csv"
)

// RouteHeader comes with the answer to a query whose partition follows from its
// text and arguments, and holds a QueryRoute as JSON. It stays true for that
// text for as long as the table exists.
const RouteHeader = "Gridnode-Route"

// QueryRequest is the body of POST /v1/query.
type QueryRequest struct {
	SQL   string            `json:"sql" doc:"One SELECT or EXPLAIN, or INSERT, UPDATE and DELETE statements that make one transaction."`
	Args  []json.RawMessage `json:"args,omitzero" doc:"The values of ? and ?N, counted over all statements."`
	Stale bool              `json:"stale,omitzero" doc:"Read from any replica, which may miss the latest writes."`
}

// QueryHead names the columns of a result.
type QueryHead struct {
	Columns []string `json:"columns"`
	Types   []string `json:"types" doc:"Each column's type as in a schema, or empty if it may vary from row to row."`
}

// QueryEnd follows the rows of a result.
type QueryEnd struct {
	Partitions int   `json:"partitions" doc:"How many partitions were read."`
	Changed    int64 `json:"changed,omitzero" doc:"How many rows were inserted, updated or deleted."`
	// Error is set only in MediaRows, by a query that failed after its first rows.
	Error *Problem `json:"error,omitzero"`
}

// QueryResult is the answer in JSON.
type QueryResult struct {
	QueryHead
	Rows [][]json.RawMessage `json:"rows"`
	QueryEnd
}

// QueryRoute says where a query is best sent: to the owner of the partition of
// the code that its parts make, joined by a zero byte. Any node answers it all the same.
type QueryRoute []RoutePart

// RoutePart is the text of an argument (a string's characters, a whole number's
// digits) if Arg, which counts from 1, is set, and otherwise Text.
type RoutePart struct {
	Arg  int    `json:"arg,omitzero"`
	Text string `json:"text,omitzero"`
}

// TableRequest is the body of PUT /v1/tables/{name}.
type TableRequest struct {
	Schema      Columns  `json:"schema" doc:"Each column's name and type, in order."`
	Key         []string `json:"key,omitzero" doc:"The columns that identify a row. Without them, rows are only added."`
	PartitionBy []string `json:"partition_by,omitzero" doc:"The columns of the key that place a row. By default all of them."`
	Global      bool     `json:"global,omitzero" doc:"Keep a copy on every node, so that any table can be joined to it."`
}

// Table describes a grid table.
type Table struct {
	Name string `json:"name"`
	TableRequest
	ReadOnly bool `json:"read_only,omitzero"`
}
