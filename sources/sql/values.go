package sql

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline/record"
)

// decoder turns a cell that is not null into a value, which may point into the cell.
type decoder func(sqldb.Cell) (record.Value, error)

var samples = map[sqldb.Class]record.Value{
	sqldb.Text: record.String(""), sqldb.Other: record.String(""),
	sqldb.Int: record.Int(0), sqldb.Bits: record.Decimal(0, 0), sqldb.Decimal: record.Decimal(0, 0), sqldb.Float: record.Float(0),
	sqldb.Bool: record.Bool(false), sqldb.Bytes: record.Bytes(nil), sqldb.JSON: record.Array(),
	sqldb.Date: record.Date(time.Time{}), sqldb.Wall: record.Wall(time.Time{}), sqldb.Instant: record.Timestamp(time.Time{}),
}

func nullOf(c *sqldb.Column) record.Value {
	if c.Array {
		return record.NullLike(samples[sqldb.JSON])
	}
	return record.NullLike(samples[c.Class])
}

func decoderOf(d *sqldb.Dialect, c *sqldb.Column) decoder {
	typed := decoderOfClass(c.Class)
	switch {
	case d == sqldb.SQLite:
		// A column may hold anything, whatever it is declared as.
		return func(cell sqldb.Cell) (record.Value, error) {
			if v, err := typed(cell); err == nil && (cell.Form == sqldb.Bytes) == (c.Class == sqldb.Bytes) {
				return v, nil
			}
			return decodeForm(cell)
		}
	case d == sqldb.MySQL && (c.Class == sqldb.Date || c.Class == sqldb.Wall || c.Class == sqldb.Instant):
		return func(cell sqldb.Cell) (record.Value, error) {
			if strings.Trim(record.View(cell.Data), "0-:. ") == "" {
				return nullOf(c), nil
			}
			return typed(cell)
		}
	case d == sqldb.Postgres && c.Array:
		return arrayDecoder(postgresDecoder(c.Class, typed))
	case d == sqldb.Postgres:
		return postgresDecoder(c.Class, typed)
	}
	return typed
}

func postgresDecoder(class sqldb.Class, typed decoder) decoder {
	if class == sqldb.Bytes {
		return func(cell sqldb.Cell) (record.Value, error) {
			data, err := hex.DecodeString(strings.TrimPrefix(record.View(cell.Data), `\x`))
			return record.Bytes(data), err
		}
	}
	return func(cell sqldb.Cell) (record.Value, error) {
		v, err := typed(cell)
		if text := record.View(cell.Data); err != nil && sqldb.IsSpecial(text) {
			return record.String(text), nil
		}
		return v, err
	}
}

func decoderOfClass(class sqldb.Class) decoder {
	switch class {
	case sqldb.Text, sqldb.Other:
		return decodeText
	case sqldb.Int:
		return decodeInt
	case sqldb.Float:
		return decodeFloat
	case sqldb.Bool:
		return func(cell sqldb.Cell) (record.Value, error) {
			b, err := strconv.ParseBool(record.View(cell.Data))
			return record.Bool(b), err
		}
	case sqldb.Decimal:
		return func(cell sqldb.Cell) (record.Value, error) { return record.ParseDecimal(record.View(cell.Data)) }
	case sqldb.Bits:
		return func(cell sqldb.Cell) (record.Value, error) {
			return record.ParseDecimal(new(big.Int).SetBytes(cell.Data).String())
		}
	case sqldb.JSON:
		return func(cell sqldb.Cell) (record.Value, error) { return record.ParseJSON(cell.Data) }
	case sqldb.Date:
		return func(cell sqldb.Cell) (record.Value, error) {
			day, err := time.Parse(time.DateOnly, record.View(cell.Data))
			if err != nil {
				return record.Value{}, fmt.Errorf("%q is not a date", cell.Data)
			}
			return record.Date(day), nil
		}
	case sqldb.Wall, sqldb.Instant:
		return func(cell sqldb.Cell) (record.Value, error) { return decodeTime(record.View(cell.Data), class) }
	}
	return decodeForm
}

func decodeForm(cell sqldb.Cell) (record.Value, error) {
	switch cell.Form {
	case sqldb.Int:
		return decodeInt(cell)
	case sqldb.Float:
		return decodeFloat(cell)
	case sqldb.Bytes:
		return record.Bytes(cell.Data), nil
	}
	return decodeText(cell)
}

func decodeText(cell sqldb.Cell) (record.Value, error) {
	if !utf8.Valid(cell.Data) {
		return record.Value{}, errors.New("the text is not valid UTF-8")
	}
	return record.String(record.View(cell.Data)), nil
}

func decodeInt(cell sqldb.Cell) (record.Value, error) {
	n, err := strconv.ParseInt(record.View(cell.Data), 10, 64)
	return record.Int(n), err
}

func decodeFloat(cell sqldb.Cell) (record.Value, error) {
	f, err := strconv.ParseFloat(record.View(cell.Data), 64)
	if err != nil || math.IsInf(f, 0) || math.IsNaN(f) {
		return record.Value{}, fmt.Errorf("%q is not a finite number", cell.Data)
	}
	return record.Float(f), nil
}

// decodeTime reads ISO 8601 with a space or a T, and an offset of hours, minutes or seconds if it has one.
func decodeTime(text string, class sqldb.Class) (record.Value, error) {
	const day = len(time.DateOnly)
	end := min(len(text), len(time.DateTime))
	for end < len(text) && text[end] != '+' && text[end] != '-' && text[end] != 'Z' {
		end++
	}
	// The time package reads RFC 3339 several times faster than any other layout.
	wall := append(append(make([]byte, 0, len(time.RFC3339Nano)), text[:end]...), 'Z')
	if end > day && wall[day] == ' ' {
		wall[day] = 'T'
	}
	when, err := time.Parse(time.RFC3339, record.View(wall))
	offset, ok := decodeOffset(text[end:])
	switch {
	case err != nil || !ok:
		return record.Value{}, fmt.Errorf("%q is not a timestamp", text)
	case end == len(text) && class == sqldb.Wall:
		return record.Wall(when), nil
	}
	return record.TimestampInRange(when.Add(-offset))
}

// decodeOffset reads nothing, Z, or a sign and hh, hh:mm or hh:mm:ss.
func decodeOffset(text string) (offset time.Duration, ok bool) {
	if text == "" || text[0] == 'Z' {
		return 0, len(text) <= 1
	}
	rest := text
	for unit, most := time.Hour, byte(24); rest != ""; unit, most, rest = unit/60, 59, rest[3:] {
		if len(rest) < 3 || unit < time.Second || unit < time.Hour && rest[0] != ':' {
			return 0, false
		}
		tens, ones := rest[1]-'0', rest[2]-'0'
		if tens > 9 || ones > 9 || 10*tens+ones > most {
			return 0, false
		}
		offset += time.Duration(10*tens+ones) * unit
	}
	if text[0] == '-' {
		offset = -offset
	}
	return offset, true
}

// typeMaps are not safe for concurrent use.
var typeMaps = sync.Pool{New: func() any { return pgtype.NewMap() }}

// arrayDecoder makes nested JSON arrays of a PostgreSQL array.
func arrayDecoder(element decoder) decoder {
	return func(cell sqldb.Cell) (record.Value, error) {
		types := typeMaps.Get().(*pgtype.Map)
		defer typeMaps.Put(types)
		var array pgtype.Array[pgtype.Text]
		if err := types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, cell.Data, &array); err != nil {
			return record.Value{}, err
		}
		values := make([]record.Value, len(array.Elements))
		for i, text := range array.Elements {
			if values[i] = record.Null(); text.Valid {
				var err error
				if values[i], err = element(sqldb.Cell{Form: sqldb.Text, Data: []byte(text.String)}); err != nil {
					return record.Value{}, err
				}
			}
		}
		for depth := len(array.Dims) - 1; depth > 0; depth-- {
			var rows []record.Value
			for size := int(array.Dims[depth].Length); len(values) > 0; values = values[size:] {
				rows = append(rows, record.Array(values[:size]...))
			}
			values = rows
		}
		return record.Array(values...), nil
	}
}
