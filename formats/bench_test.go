package formats_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline/record"
)

var formatNames = []string{"csv", "jsonl", "json"}

func orders(count int) *record.Block {
	shape := record.NewSchema("id", "customer_id", "email", "country", "status", "quantity", "unit_price", "currency", "created_at", "note")
	notes := []string{"leave at the door", "", "fragile, handle with care", `the 12" one`, "call before delivery"}
	var b record.Block
	for i := range int64(count) {
		copy(b.Add(shape, i), []record.Value{
			record.Int(i), record.Int(i * 7919 % 50_000), record.String(fmt.Sprintf("User%d@example.com", i)),
			record.String("FR"), record.String("shipped"), record.Int(i%9 + 1), record.Number(fmt.Sprintf("%d.%02d", i%500, i%100)),
			record.String("EUR"), record.Timestamp(time.Unix(1.7e9+i, 0)), record.String(notes[i%5]),
		})
	}
	return &b
}

// readAll cuts a file into chunks of the source's size, and parses them if given a block.
func readAll(t testing.TB, name, text string, b *record.Block) {
	format, _ := formats.Choose(name, "")
	reader, err := format.Open(strings.NewReader(text), formats.Options{}, formats.Position{})
	if err != nil {
		t.Fatal(err)
	}
	for chunk, err := reader.Next(128 << 10); err == nil; chunk, err = reader.Next(128 << 10) {
		if b == nil {
			continue
		}
		if b.Reset(); chunk.Parse(b) != nil || len(b.Malformed) > 0 {
			t.Fatal("the file was not read")
		}
	}
}

func TestNothingIsAllocatedPerRow(t *testing.T) {
	const rows = 20_000
	few, many := orders(rows), orders(2*rows)
	for _, name := range formatNames {
		format, _ := formats.Choose(name, "")
		cost := func(source *record.Block) float64 {
			var b record.Block
			var dst []byte
			text := file(name, source)
			return testing.AllocsPerRun(1, func() {
				readAll(t, name, text, &b)
				dst, _ = format.Writer.Encode(dst[:0], source)
			})
		}
		if more := cost(many) - cost(few); more > rows/20 {
			t.Errorf("%s: %d more rows took %.0f more allocations", name, rows, more)
		}
	}
}

func TestASchemaKeepsNoneOfItsFile(t *testing.T) {
	source := orders(40_000)
	texts := map[string]string{"xml": "<os>" + strings.Repeat("<o><note>"+strings.Repeat("a", 200)+"</note></o>", 40_000) + "</os>"}
	for _, name := range formatNames {
		texts[name] = file(name, source)
	}
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for name, text := range texts {
		format, _ := formats.Choose(name, "")
		before := live()
		reader, err := format.Open(strings.NewReader(text), formats.Options{}, formats.Position{})
		must(t, err)
		var kept []*record.Schema
		for chunk, err := reader.Next(128 << 10); err == nil; chunk, err = reader.Next(128 << 10) {
			var b record.Block
			if must(t, chunk.Parse(&b)); len(b.Records) > 0 {
				kept = append(kept, b.Records[0].Schema)
			}
		}
		if held := live() - before; held > len(text)/4 {
			t.Errorf("%s: %d schemas hold %d bytes", name, len(kept), held)
		}
		runtime.KeepAlive([]any{kept, texts, source})
	}
}

func BenchmarkRead(b *testing.B) {
	const rows = 200_000
	source := orders(rows)
	for _, name := range formatNames {
		text := file(name, source)
		for stage, block := range map[string]*record.Block{"cut": nil, "parse": {}} {
			b.Run(name+"/"+stage, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				b.ReportAllocs()
				for b.Loop() {
					readAll(b, name, text, block)
				}
				b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
			})
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	const rows = 1000
	source := orders(rows)
	for _, name := range formatNames {
		b.Run(name, func(b *testing.B) {
			format, _ := formats.Choose(name, "")
			var dst []byte
			b.ReportAllocs()
			for b.Loop() {
				dst, _ = format.Writer.Encode(dst[:0], source)
			}
			b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
