package api

// ExportTypes gives the media type of each format in which violations are exported and replayed.
var ExportTypes = map[string]string{
	"csv":   "text/csv; charset=utf-8",
	"xlsx":  "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
	"jsonl": "application/x-ndjson",
}
