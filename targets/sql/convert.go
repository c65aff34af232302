package sql

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline/record"
)

// sqliteDigits is how many digits SQLite keeps of a number that it stores as a float.
const sqliteDigits = 15

var classKinds = [...]record.Kind{
	sqldb.Int: record.KindInt, sqldb.Bits: record.KindInt, sqldb.Decimal: record.KindDecimal, sqldb.Float: record.KindFloat,
	sqldb.Bool: record.KindBool, sqldb.Date: record.KindDate, sqldb.Wall: record.KindTimestamp, sqldb.Instant: record.KindTimestamp,
	sqldb.Bytes: record.KindBytes, sqldb.JSON: record.KindJSON,
}

// convert makes a value fit its column by the pipeline's rules. A database's
// own would guess at 01/02/2027, round 19.999 and drop a time of day, all in silence.
func convert(d *sqldb.Dialect, c *sqldb.Column, v record.Value) (record.Value, error) {
	switch {
	case v.IsNull():
		return v, nil
	case c.Array:
		return convertArray(c, v)
	case d == sqldb.SQLite:
		return convertSQLite(c, v)
	}
	converted, err := convertScalar(c, v)
	if err != nil && d == sqldb.Postgres && v.IsString() && sqldb.IsSpecial(v.Str()) {
		return v, nil
	}
	return converted, err
}

func convertScalar(c *sqldb.Column, v record.Value) (record.Value, error) {
	switch kind := v.Kind(); {
	case c.Class == sqldb.Other && kind == record.KindText && v.Str() == "":
		return record.Null(), nil
	case c.Class == sqldb.Text || c.Class == sqldb.Other || c.Class == sqldb.Any:
		return record.String(v.String()), nil
	case kind == record.KindBool && classKinds[c.Class] == record.KindInt:
		if v.Bool() {
			return record.Int(1), nil
		}
		return record.Int(0), nil
	case c.Class == sqldb.Float && v.IsNumber():
		return v, nil // a float column is there to round
	}
	wasFloat, to := v.Kind() == record.KindFloat, record.TypeOf(classKinds[c.Class])
	v, err := to.Convert(v)
	switch {
	case err != nil || v.IsNull():
	case c.Class == sqldb.JSON:
		v = record.String(record.View(v.AppendJSON(nil)))
	case c.Class == sqldb.Decimal && c.Scale >= 0 && !wasFloat && !fitsScale(v, c.Scale):
		err = fmt.Errorf("%s has more decimal places than its column, a %s, keeps; round it in a step", v.Excerpt(), c.Type)
	}
	return v, err
}

func fitsScale(decimal record.Value, scale int) bool {
	if _, places, ok := decimal.Small(); ok && places <= scale {
		return true
	}
	_, fraction, _ := strings.Cut(decimal.String(), ".")
	return len(strings.TrimRight(fraction, "0")) <= scale
}

// convertSQLite also chooses how a value is stored, since a column's type hardly does.
func convertSQLite(c *sqldb.Column, v record.Value) (record.Value, error) {
	if c.Class != sqldb.Any {
		var err error
		if v, err = convertScalar(c, v); err != nil || v.IsNull() {
			return v, err
		}
	}
	switch kind := v.Kind(); {
	case kind == record.KindTimestamp && c.Class != sqldb.Wall:
		return record.String(v.String()), nil
	case kind != record.KindNumber && kind != record.KindDecimal, c.Class == sqldb.Float, strings.Contains(c.Type, "text"):
		return v, nil
	}
	text := v.String()
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return record.Int(n), nil
	}
	mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
	digits := strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
	if f, err := strconv.ParseFloat(text, 64); err == nil && len(digits) <= sqliteDigits && (f != 0 || digits == "") {
		return record.Float(f), nil
	}
	if c.Type != "" {
		return v, fmt.Errorf("%s has more digits than SQLite keeps in a %s column; declare it as DECIMAL_TEXT", v.Excerpt(), c.Type)
	}
	return record.String(text), nil
}

// convertArray spells a JSON array as a PostgreSQL one. Other text is left for the server to read.
func convertArray(c *sqldb.Column, v record.Value) (record.Value, error) {
	if v.Kind() == record.KindText && v.Str() == "" {
		return record.Null(), nil
	}
	if v.IsString() {
		if parsed, err := record.ParseJSON([]byte(v.Str())); err == nil && parsed.IsArray() {
			v = parsed
		}
	}
	if !v.IsArray() {
		return record.String(v.String()), nil
	}
	literal, err := appendArray(nil, &sqldb.Column{Type: c.Type, Class: c.Class, Scale: c.Scale}, v)
	return record.String(record.View(literal)), err
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func appendArray(dst []byte, element *sqldb.Column, array record.Value) ([]byte, error) {
	var items []record.Value
	err := json.Unmarshal([]byte(array.Str()), &items)
	dst = append(dst, '{')
	for i := 0; i < len(items) && err == nil; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		item := items[i]
		if item.IsArray() && element.Class != sqldb.JSON {
			dst, err = appendArray(dst, element, item)
		} else if item, err = convert(sqldb.Postgres, element, item); item.IsNull() {
			dst = append(dst, "NULL"...)
		} else {
			dst = append(append(append(dst, '"'), arrayEscapes.Replace(string(appendPostgres(nil, item)))...), '"')
		}
	}
	return append(dst, '}'), err
}
