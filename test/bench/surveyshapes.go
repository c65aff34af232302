package main

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/gridnode/gridnode/test/harness"
)

const (
	wideColumns = 200
	longText    = 8 << 10
)

// shape is a kind of input that orders does not cover.
type shape struct {
	name, file, header string
	rows               int
	// rules is the pipeline's schema and steps.
	rules string
	// row returns a line of input and the line of output that it must become, or nil if it must be rejected.
	row func(random *rand.Rand, id int) (in, out []byte)
}

func surveyShapes(s *scope, results *table) {
	for _, sh := range []shape{
		{
			name: "wide rows", file: "in.csv", header: wideHeader(), rows: 100_000, row: wideRow,
			rules: "schema: {id: int}\nsteps: [{validate: id > 0}]",
		},
		{
			name: "long text", file: "in.csv", header: "id,body\n", rows: 25_000, row: longTextRow,
			rules: "schema: {id: int, body: string}\nsteps: [{validate: 'len(body) > 0'}]",
		},
		{
			name: "nested JSON", file: "in.jsonl", rows: 400_000, row: nestedRow,
			rules: `steps: [{validate: 'all(lines, .qty > 0)'}, {set: {city: customer.address.city, sku: 'lines[0].sku', units: 'sum(lines, .qty)'}}]`,
		},
		{
			name: "mostly violations", file: "in.csv", header: "id,quantity,note\n", rows: 500_000, row: mostlyInvalidRow,
			rules: "schema: {id: int, quantity: int, note: string}\nsteps: [{validate: quantity > 0}]",
		},
	} {
		atBothSizes(s, results, sh.name, "rows", sh.rows, sh.run)
	}
}

func (sh shape) run(s *scope, count int) figures {
	dir := s.TempDir()
	want, rejected, err := sh.write(filepath.Join(dir, sh.file), count)
	harness.Must(s, err)
	definition := fmt.Appendf(nil, "name: shape\nsource: {file: {path: %s}}\ntargets: [{file: {path: out.jsonl}}]\n%s\n", sh.file, sh.rules)
	harness.Must(s, os.WriteFile(filepath.Join(dir, "shape.yaml"), definition, 0o644))

	measured := timeCommand(s, harness.Command(harness.Gridnode(s), "run", "--json", "shape.yaml"), dir, count)

	output, err := os.Open(filepath.Join(dir, "out.jsonl"))
	harness.Must(s, err)
	defer output.Close()
	got := crc32.NewIEEE()
	_, err = io.Copy(got, output)
	harness.Must(s, err)
	if got.Sum32() != want {
		s.Fatalf("the output's checksum is %x, want %x", got.Sum32(), want)
	}
	report, err := os.ReadFile(filepath.Join(dir, "log"))
	harness.Must(s, err)
	if !regexp.MustCompile(fmt.Sprintf(`"rejected": %d\b`, rejected)).Match(report) {
		s.Fatalf("the feed does not count %d rows as rejected", rejected)
	}
	return measured
}

// write makes the input, and returns the checksum of the right output.
func (sh shape) write(path string, count int) (want uint32, rejected int, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, 0, err
	}
	// The buffer keeps its first error for Flush.
	buffer, random := bufio.NewWriterSize(file, mib), rand.New(rand.NewPCG(1, 2))
	_, _ = buffer.WriteString(sh.header)
	for id := 1; id <= count; id++ {
		in, out := sh.row(random, id)
		if _, _ = buffer.Write(in); out == nil {
			rejected++
		}
		want = crc32.Update(want, crc32.IEEETable, out)
	}
	return want, rejected, errors.Join(buffer.Flush(), file.Close(), backdate(path))
}

func wideHeader() string {
	names := []string{"id"}
	for column := 1; column < wideColumns; column++ {
		names = append(names, "c"+strconv.Itoa(column))
	}
	return strings.Join(names, ",") + "\n"
}

func wideRow(random *rand.Rand, id int) (in, out []byte) {
	in, out = fmt.Append(make([]byte, 0, 8*wideColumns), id), fmt.Appendf(make([]byte, 0, 16*wideColumns), `{"id":%d`, id)
	for column := int64(1); column < wideColumns; column++ {
		from := len(in) + 1
		in = strconv.AppendInt(append(in, ','), random.Int64N(1<<28), 36)
		out = append(strconv.AppendInt(append(out, `,"c`...), column, 10), `":"`...)
		out = append(append(out, in[from:]...), '"')
	}
	return append(in, '\n'), append(out, "}\n"...)
}

// longTextRow has commas, quotes and line breaks, which both formats must escape.
func longTextRow(random *rand.Rand, id int) (in, out []byte) {
	var text strings.Builder
	for text.Len() < longText {
		text.WriteString(noteWords[random.IntN(len(noteWords))])
		text.WriteByte("         \n"[random.IntN(10)])
	}
	body := text.String() + "end"
	return fmt.Appendf(nil, "%d,\"%s\"\n", id, strings.ReplaceAll(body, `"`, `""`)),
		fmt.Appendf(nil, `{"id":%d,"body":"%s"}`+"\n", id, jsonEscapes.Replace(body))
}

var jsonEscapes = strings.NewReplacer(`"`, `\"`, "\n", `\n`)

func nestedRow(random *rand.Rand, id int) (in, out []byte) {
	city, firstSKU, units := random.IntN(1000), random.IntN(100_000), 0
	in = fmt.Appendf(nil, `{"id":%d,"customer":{"name":"%s","tags":["new","web"],"address":{"city":"city-%d","geo":{"lat":%d.5,"lon":%d.25}}},"lines":[`,
		id, firstNames[random.IntN(len(firstNames))], city, random.IntN(90), random.IntN(180))
	for line := range 1 + random.IntN(5) {
		quantity := 1 + random.IntN(20)
		in = fmt.Appendf(in, `{"sku":"sku-%d","qty":%d,"options":{"gift":%t}},`, firstSKU+line, quantity, quantity%2 == 0)
		units += quantity
	}
	in[len(in)-1] = ']'
	out = fmt.Appendf(nil, `%s,"city":"city-%d","sku":"sku-%d","units":%d}`+"\n", in, city, firstSKU, units)
	return append(in, "}\n"...), out
}

func mostlyInvalidRow(random *rand.Rand, id int) (in, out []byte) {
	quantity, note := -random.IntN(20), strconv.FormatUint(random.Uint64(), 36)
	if id%10 == 1 {
		quantity = 1 - quantity
		out = fmt.Appendf(nil, `{"id":%d,"quantity":%d,"note":"%s"}`+"\n", id, quantity, note)
	}
	return fmt.Appendf(nil, "%d,%d,%s\n", id, quantity, note), out
}
