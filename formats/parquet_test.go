package formats_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline/record"
)

func column(values ...record.Value) *record.Block {
	b, shape := new(record.Block), record.NewSchema("v")
	for _, v := range values {
		b.Add(shape, 0)[0] = v
	}
	return b
}

func valuesOf(rows []string) string {
	for i, row := range rows {
		_, value, _ := strings.Cut(row, `{"v":`)
		rows[i] = strings.TrimSuffix(value, "}")
	}
	return strings.Join(rows, " ")
}

func TestAParquetColumnHoldsItsValuesExactly(t *testing.T) {
	n, when := record.Number, time.Date(2027, 2, 3, 4, 5, 6, 7000, time.UTC)
	for _, c := range []struct {
		values     []record.Value
		kind, want string
	}{
		{[]record.Value{record.Text("02"), record.Text(""), record.Null()}, "STRING", `"02" "" null`},
		{[]record.Value{n("9007199254740993"), record.Int(math.MinInt64)}, "INT(64,true)", "9007199254740993 -9223372036854775808"},
		{[]record.Value{record.Decimal(-350, 2), record.Int(7), n("1e-3")}, "DECIMAL(18,3)", "-3.500 7.000 0.001"},
		{[]record.Value{n("-12345678901234567890.123456789"), n("1")}, "DECIMAL(38,9)", "-12345678901234567890.123456789 1.000000000"},
		{[]record.Value{n("1e40"), n("1e9999")}, "STRING", `"1e40" "1e9999"`},
		{[]record.Value{record.Float(0.1), record.Int(2)}, "DOUBLE", "0.1 2"},
		{[]record.Value{record.Bool(true)}, "BOOLEAN", "true"},
		{[]record.Value{record.Date(when.AddDate(-100, 0, 0))}, "DATE", `"1927-02-03"`},
		{[]record.Value{record.Timestamp(when)}, "MICROS", `"2027-02-03T04:05:06.000007Z"`},
		{[]record.Value{record.Timestamp(when.Add(1))}, "NANOS", `"2027-02-03T04:05:06.000007001Z"`},
		{[]record.Value{record.WallText(when), record.Wall(when)}, "isAdjustedToUTC=false", `"2027-02-03T04:05:06.000007" "2027-02-03T04:05:06.000007"`},
		{[]record.Value{record.WallText(when), record.Timestamp(when)}, "STRING", `"2027-02-03T04:05:06.000007" "2027-02-03T04:05:06.000007Z"`},
		{[]record.Value{record.Bytes([]byte{0xFF})}, "BYTE_ARRAY", `"/w=="`},
		{[]record.Value{record.Array(n("1.50")), record.String("a")}, "JSON", `[1.50] "a"`},
		{[]record.Value{record.Int(1), record.String("a")}, "STRING", `"1" "a"`},
	} {
		data := file("parquet", column(c.values...))
		rows, err := read("parquet", data, formats.Options{}, 1, true)
		if got := valuesOf(rows); err != nil || got != c.want {
			t.Errorf("got %s, %v; want %s", got, err, c.want)
			continue
		}
		f, _ := parquet.OpenFile(strings.NewReader(data), int64(len(data)))
		if got := f.Schema().Fields()[0].Type().String(); !strings.Contains(got, c.kind) {
			t.Errorf("%s is in a column of %s, want %s", c.want, got, c.kind)
		}
	}
}

func TestNestedParquetIsReadAsJSON(t *testing.T) {
	type line struct {
		N    int32    `parquet:"n"`
		Tags []string `parquet:"tags,list"`
	}
	type order struct {
		Lines []line           `parquet:"lines,list"`
		Note  *line            `parquet:"note,optional"`
		Sizes map[string]int64 `parquet:"sizes"`
		Bare  []float32        `parquet:"bare"`
		Big   uint64           `parquet:"big"`
	}
	var out bytes.Buffer
	if err := parquet.Write(&out, []order{
		{[]line{{1, []string{"a", "b"}}, {-2, nil}}, &line{N: 3}, map[string]int64{"s": 4}, []float32{0.1, 2}, math.MaxUint64}, {},
	}); err != nil {
		t.Fatal(err)
	}
	rows, err := read("parquet", out.String(), formats.Options{}, 1, true)
	want := `1 {"lines":[{"n":1,"tags":["a","b"]},{"n":-2,"tags":[]}],"note":{"n":3,"tags":[]},"sizes":{"s":4},"bare":[0.1,2],"big":18446744073709551615}
2 {"lines":[],"note":null,"sizes":{},"bare":[],"big":0}`
	if got := strings.Join(rows, "\n"); err != nil || got != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func TestADamagedArchiveIsRefused(t *testing.T) {
	var values []record.Value
	for i := range 20 {
		values = append(values, record.Text(fmt.Sprint("row ", i)))
	}
	for _, name := range []string{"parquet", "xlsx"} {
		data := file(name, column(values...))
		if _, err := read(name, data[:len(data)-6], formats.Options{}, 1<<10, false); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Errorf("%s cut short: %v", name, err)
		}
		for i := 0; i < len(data); i += 3 {
			damaged := []byte(data)
			damaged[i] ^= 0x15
			_, err := read(name, string(damaged), formats.Options{}, 1<<10, false)
			if _, ours := errors.AsType[*formats.Error](err); err != nil && !ours {
				t.Errorf("%s with byte %d changed: %v", name, i, err)
			}
		}
	}
}

func TestParquetThatClaimsGigabytesIsRefused(t *testing.T) {
	data := file("parquet", column(record.Text(strings.Repeat("a", 100))))
	encode := func(v any) string {
		text, err := thrift.Marshal(new(thrift.CompactProtocol), v)
		must(t, err)
		return string(text)
	}
	// The one page follows the four bytes that begin a file, and is refused before its content is read.
	withPage := func(size, values int32) string {
		header := format.PageHeader{UncompressedPageSize: size, CompressedPageSize: 1}
		header.DataPageHeader.Valid, header.DataPageHeader.V.NumValues = true, values
		text := encode(&header)
		return data[:4] + text + data[4+len(text):]
	}
	f, err := parquet.OpenFile(strings.NewReader(data), int64(len(data)))
	must(t, err)
	f.Metadata().RowGroups[0].Columns[0].MetaData.TotalUncompressedSize = 5 << 30
	footer := encode(f.Metadata())
	for _, c := range []struct{ text, want string }{
		{withPage(math.MaxInt32, 1), "a page claims more than the limit"},
		{withPage(100, math.MaxInt32), "a page claims more than the limit"},
		{withPage(400<<20, 1), "500 times its size"},
		{data + footer + string(binary.LittleEndian.AppendUint32(nil, uint32(len(footer)))) + "PAR1", "500 times its size"},
	} {
		_, err := read("parquet", c.text, formats.Options{}, 1<<10, false)
		if _, ours := errors.AsType[*formats.Error](err); !ours || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
