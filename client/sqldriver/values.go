package sqldriver

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gridnode/gridnode/client"
)

// CheckNamedValue lets a json.Number through as the exact number that it is, and a json.RawMessage as JSON.
func (c *conn) CheckNamedValue(v *driver.NamedValue) error {
	switch v.Value.(type) {
	case json.Number, json.RawMessage:
		return nil
	}
	return driver.ErrSkip
}

func encodeArgs(values []driver.NamedValue) ([]json.RawMessage, error) {
	args := make([]json.RawMessage, len(values))
	for i, v := range values {
		if v.Name != "" {
			return nil, fmt.Errorf("gridnode: argument %q has a name, and parameters are ? or ?N", v.Name)
		}
		value := v.Value
		switch typed := value.(type) {
		case string:
			// JSON would replace the stray bytes without a word.
			if !utf8.ValidString(typed) {
				return nil, fmt.Errorf("gridnode: argument %d is not UTF-8; pass it as []byte", v.Ordinal)
			}
		case []byte:
			if typed != nil {
				value = map[string][]byte{"base64": typed}
			}
		case float64:
			// With an exponent, a whole one is not taken for an int.
			value = json.Number(strconv.FormatFloat(typed, 'e', -1, 64))
		}
		var err error
		if args[i], err = json.Marshal(value); err != nil {
			return nil, fmt.Errorf("gridnode: argument %d: %w", v.Ordinal, err)
		}
	}
	return args, nil
}

type rows struct{ result *client.Rows }

func (r rows) Columns() []string { return r.result.Columns }

func (r rows) Close() error {
	r.result.Close()
	return nil
}

func (r rows) Next(values []driver.Value) (err error) {
	if !r.result.Next() {
		if err := r.result.Err(); err != nil {
			return err
		}
		return io.EOF
	}
	for i, raw := range r.result.Row() {
		if values[i], err = decode(r.result.Types[i], raw); err != nil {
			return fmt.Errorf("gridnode: column %s: %w", r.result.Columns[i], err)
		}
	}
	return nil
}

func (r rows) ColumnTypeDatabaseTypeName(i int) string { return strings.ToUpper(r.result.Types[i]) }

func (r rows) ColumnTypeScanType(i int) reflect.Type {
	switch r.result.Types[i] {
	case "string", "decimal":
		return reflect.TypeFor[sql.NullString]()
	case "int":
		return reflect.TypeFor[sql.NullInt64]()
	case "float":
		return reflect.TypeFor[sql.NullFloat64]()
	case "bool":
		return reflect.TypeFor[sql.NullBool]()
	case "date", "timestamp":
		return reflect.TypeFor[sql.NullTime]()
	case "bytes", "json":
		return reflect.TypeFor[[]byte]()
	}
	return reflect.TypeFor[any]()
}

func decode(columnType string, raw json.RawMessage) (driver.Value, error) {
	switch first := raw[0]; {
	case first == 'n':
		return nil, nil
	case columnType == "json" || first == '{' || first == '[':
		return []byte(raw), nil
	case first == 't' || first == 'f':
		return first == 't', nil
	case first != '"':
		return decodeNumber(columnType, string(raw))
	case columnType == "bytes":
		var data []byte
		err := json.Unmarshal(raw, &data)
		return data, err
	}
	var text string
	if err := json.Unmarshal(raw, &text); err != nil {
		return nil, err
	}
	switch columnType {
	case "date":
		return time.Parse(time.DateOnly, text)
	case "timestamp":
		if zoneless, err := time.Parse("2006-01-02T15:04:05", text); err == nil {
			return zoneless, nil
		}
		return time.Parse(time.RFC3339, text)
	}
	return text, nil
}

// decodeNumber returns the digits of a number that may be a decimal. They scan
// into a float64 as well as into an exact type.
func decodeNumber(columnType, digits string) (driver.Value, error) {
	if columnType == "float" {
		return strconv.ParseFloat(digits, 64)
	}
	if whole, err := strconv.ParseInt(digits, 10, 64); err == nil && columnType != "decimal" {
		return whole, nil
	}
	return digits, nil
}
