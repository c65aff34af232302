package formats

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	secondsPerDay = 24 * 60 * 60
	julianUnix    = 2440588 // the Julian day of 1970-01-01
)

func converterOf(t parquet.Type) converter {
	logical := t.LogicalType()
	if logical == nil {
		return physicalValue
	}
	switch l := logical.Value.(type) {
	case *format.StringType, *format.EnumType:
		return func(v *parquet.Value) (record.Value, error) {
			text := v.ByteArray()
			if !utf8.Valid(text) {
				return record.Bytes(text), errors.New("the text is not UTF-8")
			}
			return record.String(record.View(text)), nil
		}
	case *format.JsonType:
		return func(v *parquet.Value) (record.Value, error) {
			parsed, err := record.ParseJSON(v.Clone().ByteArray())
			if err != nil {
				return record.String(strings.ToValidUTF8(string(v.ByteArray()), "?")), notJSON(err)
			}
			return parsed, nil
		}
	case *format.UUIDType:
		return func(v *parquet.Value) (record.Value, error) {
			return record.String(uuid.UUID(v.ByteArray()).String()), nil
		}
	case *format.DecimalType:
		return func(v *parquet.Value) (record.Value, error) { return decimalValue(v, int(l.Scale)) }
	case *format.IntType:
		if !l.IsSigned {
			return unsignedValue
		}
	case *format.DateType:
		return func(v *parquet.Value) (record.Value, error) {
			day, err := instant(time.Unix(wholeOf(v)*secondsPerDay, 0), true)
			if err != nil {
				return day, err
			}
			return record.Date(day.Time()), nil
		}
	case *format.TimeType:
		unit := l.Unit.Value.Duration()
		return func(v *parquet.Value) (record.Value, error) {
			since := time.Duration(wholeOf(v)) * unit // a day's end is 24:00
			return record.String(fmt.Sprintf("%02d:%s", int64(since/time.Hour), time.Time{}.Add(since).Format("04:05.999999999"))), nil
		}
	case *format.TimestampType:
		unit := l.Unit.Value.Duration()
		perSecond := int64(time.Second / unit)
		return func(v *parquet.Value) (record.Value, error) {
			return instant(time.Unix(v.Int64()/perSecond, v.Int64()%perSecond*int64(unit)), l.IsAdjustedToUTC)
		}
	}
	return physicalValue
}

// instant leaves as text a time that has no zone, for the schema to give it one.
func instant(t time.Time, zoned bool) (record.Value, error) {
	v, err := record.TimestampInRange(t)
	if err != nil || !zoned {
		return record.WallText(t), err
	}
	return v, nil
}

// intervalValue spells months, days and milliseconds as a duration of ISO 8601.
func intervalValue(v *parquet.Value) (record.Value, error) {
	part := func(i int) uint32 { return binary.LittleEndian.Uint32(v.ByteArray()[4*i:]) }
	return record.String(fmt.Sprintf("P%dM%dDT%sS", part(0), part(1), strconv.FormatFloat(float64(part(2))/1000, 'f', -1, 64))), nil
}

func wholeOf(v *parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func unsignedValue(v *parquet.Value) (record.Value, error) {
	switch {
	case v.Kind() == parquet.Int32:
		return record.Int(int64(v.Uint32())), nil
	case v.Uint64() > math.MaxInt64:
		return record.ParseDecimal(strconv.FormatUint(v.Uint64(), 10))
	}
	return record.Int(v.Int64()), nil
}

func decimalValue(v *parquet.Value, scale int) (record.Value, error) {
	var n big.Int
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		if scale >= 0 && scale <= record.MaxScale {
			return record.Decimal(wholeOf(v), scale), nil
		}
		n.SetInt64(wholeOf(v))
	} else if data := v.ByteArray(); n.SetBytes(data).BitLen() == 8*len(data) && len(data) > 0 { // two's complement
		n.Sub(&n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	d, err := record.BigDecimal(apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(&n), int32(-scale)))
	if err != nil {
		return record.Null(), err
	}
	return d, nil
}

func physicalValue(v *parquet.Value) (record.Value, error) {
	switch v.Kind() {
	case parquet.Boolean:
		return record.Bool(v.Boolean()), nil
	case parquet.Int32, parquet.Int64:
		return record.Int(wholeOf(v)), nil
	case parquet.Int96:
		data := v.ByteArray()
		day := int64(binary.LittleEndian.Uint32(data[8:])) - julianUnix
		return instant(time.Unix(day*secondsPerDay, int64(binary.LittleEndian.Uint64(data))), true)
	case parquet.Float:
		f, _ := strconv.ParseFloat(strconv.FormatFloat(float64(v.Float()), 'e', -1, 32), 64) // its own output
		return floatValue(f), nil
	case parquet.Double:
		return floatValue(v.Double()), nil
	}
	return record.Bytes(v.Clone().ByteArray()), nil
}

// floatValue keeps as text what JSON has no number for.
func floatValue(f float64) record.Value {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return record.String(strconv.FormatFloat(f, 'g', -1, 64))
	}
	return record.Float(f)
}
