package formats

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// The digits that a decimal holds in 8 bytes and in 16, and that a double holds.
	smallDigits, largeDigits, doubleDigits = 18, 38, 15
)

// traits is a set of what a column's values have been.
type traits uint16

const (
	hasText traits = 1 << iota
	hasInt
	hasDecimal
	hasFloat
	hasBool
	hasDate
	hasTimestamp
	hasNanos
	hasFarTime // one that 64 bits of nanoseconds do not reach
	hasBytes
	hasJSON
	hasClock // a date and time with no zone
)

var traitOf = [...]traits{
	record.KindText: hasText, record.KindString: hasText, record.KindInt: hasInt, record.KindDecimal: hasDecimal,
	record.KindFloat: hasFloat, record.KindBool: hasBool, record.KindDate: hasDate, record.KindTimestamp: hasTimestamp,
	record.KindBytes: hasBytes, record.KindJSON: hasJSON,
}

// parquetColumn is what is known of a column's values, from which follows the one type that holds them all exactly.
type parquetColumn struct {
	name         string
	traits       traits
	whole, scale int // the most digits before a point, and after
}

func (c parquetColumn) String() string {
	return fmt.Sprint(c.traits, " ", c.whole, " ", c.scale, " ", c.name)
}

func parseParquetColumn(note string) (c parquetColumn) {
	fields := strings.SplitN(note, " ", 4)
	number := func(i int) int { n, _ := strconv.Atoi(fields[i]); return n } // written by String
	return parquetColumn{fields[3], traits(number(0)), number(1), number(2)}
}

// exact returns a JSON number as an int or a decimal, or as text if it is too large for those.
func exact(v record.Value) record.Value {
	if v.Kind() != record.KindNumber {
		return v
	}
	return exactNumber(v)
}

// exactNumber is apart so that exact is inlined.
func exactNumber(v record.Value) record.Value {
	if n, err := v.AsNumber(); err == nil {
		return n
	}
	return record.String(v.Str())
}

// see takes in one field of records.
func (c *parquetColumn) see(records []record.Record, field int) {
	var largest [record.MaxScale + 1]uint64 // at each scale, so that digits are counted once
	for i := range records {
		v := exact(records[i].Values[field])
		found := traitOf[v.Kind()]
		switch v.Kind() {
		case record.KindInt, record.KindDecimal:
			if n, scale, small := v.Small(); small {
				largest[scale], c.scale = max(largest[scale], uint64(max(n, -n))), max(c.scale, scale)
			} else {
				whole, fraction, _ := strings.Cut(v.String(), ".")
				c.whole, c.scale = max(c.whole, len(strings.TrimLeft(whole, "-0"))), max(c.scale, len(fraction))
			}
		case record.KindText, record.KindTimestamp:
			if clock, ok := v.Clock(); ok {
				found = hasClock | traitsOfTime(clock)
			} else if v.Kind() == record.KindTimestamp {
				found |= traitsOfTime(v.Time())
			}
		}
		c.traits |= found
	}
	for scale, n := range largest {
		digits := 0
		for ; n > 0; n /= 10 {
			digits++
		}
		c.whole = max(c.whole, digits-scale)
	}
}

func traitsOfTime(t time.Time) (found traits) {
	if t.Nanosecond()%1000 != 0 {
		found |= hasNanos
	}
	if seconds := t.Unix(); max(seconds, -seconds) >= math.MaxInt64/int64(time.Second) {
		found |= hasFarTime
	}
	return found
}

// setter turns a value that is not null into one of a column's type. Returning that would take three times as long.
type setter func(to *parquet.Value, v record.Value)

// timeLayout is the layout of timestamps, with a zone or without.
func timeLayout(unit parquet.TimeUnit, count func(time.Time) int64, zoned bool) (parquet.Node, setter) {
	return parquet.TimestampAdjusted(unit, zoned), func(to *parquet.Value, v record.Value) {
		t, _ := v.Clock()
		*to = parquet.Int64Value(count(t))
	}
}

// layout returns the column's type, and its setter.
func (c parquetColumn) layout() (parquet.Node, setter) {
	only := func(these traits) bool { return c.traits != 0 && c.traits&^these == 0 }
	digits := c.whole + c.scale
	switch {
	case only(hasInt):
		return parquet.Int(64), func(to *parquet.Value, v record.Value) { *to = parquet.Int64Value(exact(v).Int()) }
	case only(hasInt|hasDecimal) && digits <= smallDigits:
		return parquet.Decimal(c.scale, smallDigits, parquet.Int64Type), c.smallDecimal
	case only(hasInt|hasDecimal) && digits <= largeDigits:
		return parquet.Decimal(c.scale, largeDigits, parquet.FixedLenByteArrayType(16)), c.largeDecimal
	case only(hasInt|hasDecimal|hasFloat) && digits <= doubleDigits:
		return parquet.Leaf(parquet.DoubleType), func(to *parquet.Value, v record.Value) {
			double := record.TypeOf(record.KindFloat)
			v, _ = double.Convert(v) // it has few digits
			*to = parquet.DoubleValue(v.Float())
		}
	case only(hasBool):
		return parquet.Leaf(parquet.BooleanType), func(to *parquet.Value, v record.Value) { *to = parquet.BooleanValue(v.Bool()) }
	case only(hasDate):
		return parquet.Date(), func(to *parquet.Value, v record.Value) {
			*to = parquet.Int32Value(int32(v.Time().Unix() / secondsPerDay))
		}
	case only(hasTimestamp | hasFarTime), only(hasClock | hasFarTime):
		return timeLayout(parquet.Microsecond, time.Time.UnixMicro, c.traits&hasClock == 0)
	case only(hasTimestamp | hasNanos), only(hasClock | hasNanos):
		return timeLayout(parquet.Nanosecond, time.Time.UnixNano, c.traits&hasClock == 0)
	case only(hasBytes):
		return parquet.Leaf(parquet.ByteArrayType), func(to *parquet.Value, v record.Value) { *to = parquet.ByteArrayValue(v.Data()) }
	case c.traits&hasJSON != 0:
		return parquet.JSON(), func(to *parquet.Value, v record.Value) { *to = parquet.ByteArrayValue(v.AppendJSON(nil)) }
	}
	return parquet.String(), func(to *parquet.Value, v record.Value) {
		*to = parquet.ByteArrayValue(record.String(v.String()).Data())
	}
}

func (c parquetColumn) smallDecimal(to *parquet.Value, v record.Value) {
	coefficient, scale, small := exact(v).Small()
	if !small {
		coefficient, scale = c.coefficient(v).Int64(), c.scale
	}
	for ; scale < c.scale; scale++ {
		coefficient *= 10
	}
	*to = parquet.Int64Value(coefficient)
}

func (c parquetColumn) coefficient(v record.Value) *big.Int {
	whole, fraction, _ := strings.Cut(exact(v).String(), ".")
	n, _ := new(big.Int).SetString(whole+fraction+strings.Repeat("0", c.scale-len(fraction)), 10)
	return n
}

func (c parquetColumn) largeDecimal(to *parquet.Value, v record.Value) {
	n := c.coefficient(v)
	if n.Sign() < 0 { // two's complement
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), 128))
	}
	*to = parquet.FixedLenByteArrayValue(n.FillBytes(make([]byte, 16)))
}
