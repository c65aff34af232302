package main

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gridnode/gridnode/test/harness"
)

const sheetRows = 1<<20 - 1

const typedOrders = "schema: {id: int, customer_id: int, quantity: int, unit_price: decimal, total: decimal," +
	" email: string, country: string, status: string, currency: string, created_at: timestamp, note: string}"

// throughFormat reads orders in a format and writes them in the same one, or XML as JSON Lines, at
// -rows and at ten times as many, which takes long enough to need only one run.
func throughFormat(format string) func(*scope, *table) {
	return func(s *scope, results *table) {
		ours := formatAtSize(s, format, *rows, *runs, true)
		results.compare("formats, "+format, measure{figure: rate, unit: "rows/s"}, ours[0], ours[1:]...).aim(0.7)
		if format == "xlsx" && 10**rows > sheetRows {
			return
		}
		larger, smaller := formatAtSize(s, format, 10**rows, 1, false)[0], series{"a tenth of the rows", ours[0].runs}
		workload := fmt.Sprintf("formats, %s, %s rows, one run", format, number(float64(10**rows)))
		results.compare(workload, measure{figure: rate, unit: "rows/s"}, larger, smaller)
		results.compare(workload+", memory", measure{memory, "MiB", true}, larger, smaller)
	}
}

func formatAtSize(s *scope, format string, count, rounds int, withPeer bool) []series {
	inputs := s.TempDir()
	defer os.RemoveAll(inputs)
	input, want := ordersAs(s, inputs, format, count)
	output := "out." + strings.Replace(format, "xml", "jsonl", 1)
	convert := func(command func(*scope, string) *exec.Cmd) func(*scope) figures {
		checked := false
		return func(s *scope) figures {
			dir := s.TempDir()
			measured := timeCommand(s, command(s, dir), dir, count)
			// Checking takes several times as long as the work, so only the first run pays for it.
			if !checked {
				if output != "out.jsonl" {
					copyRecords(s, dir, output, "out.jsonl", typedOrders)
				}
				checkOrders(s, dir, want)
				checked = true
			}
			return measured
		}
	}
	contenders := []contender{{name: "gridnode", measure: convert(func(s *scope, dir string) *exec.Cmd {
		definition := strings.Replace(fmt.Sprintf(ordersPipeline, input), "out.jsonl", output, 1)
		harness.Must(s, os.WriteFile(filepath.Join(dir, "orders.yaml"), []byte(definition), 0o644))
		return harness.Command(harness.Gridnode(s), "run", "orders.yaml")
	})}}
	if _, known := duckFormats[formatOf(input)]; known && withPeer {
		contenders = append(contenders, contender{name: "DuckDB", isPeer: true, measure: convert(func(s *scope, _ string) *exec.Cmd {
			return duckOrders(s, input, output)
		})})
	}
	return inTurn(s, rounds, contenders...)
}

// ordersAs writes the input, which gridnode converts to the formats that only it writes here.
func ordersAs(s *scope, dir, format string, count int) (path string, want digest) {
	path = filepath.Join(dir, "orders."+format)
	var err error
	switch format {
	case "jsonl":
		return sharedOrders(s, count)
	case "csv":
		want, err = writeOrders(path, count)
	case "xml":
		want, err = writeXMLOrders(path, count)
	default:
		var plain string
		plain, want = sharedOrders(s, count)
		copyRecords(s, dir, plain, path, strings.Replace(typedOrders, " total: decimal,", "", 1))
	}
	harness.Must(s, errors.Join(err, backdate(path)))
	return path, want
}

type ordersFile struct {
	path string
	want digest
}

// plainOrders has the JSON Lines inputs by their size. They outlive a workload, as most formats start from them.
var plainOrders = map[int]ordersFile{}

func sharedOrders(s *scope, count int) (path string, want digest) {
	file, made := plainOrders[count]
	if !made {
		dir, err := os.MkdirTemp("", "gridnode-bench-")
		harness.Must(s, err)
		file.path = filepath.Join(dir, "orders.jsonl")
		if file.want, err = writeOrders(file.path, count); err != nil {
			harness.Must(s, errors.Join(err, os.RemoveAll(dir)))
		}
		plainOrders[count] = file
	}
	return file.path, file.want
}

func removeSharedOrders() {
	for _, file := range plainOrders {
		_ = os.RemoveAll(filepath.Dir(file.path))
	}
}

func copyRecords(s *scope, dir, from, to, schema string) {
	definition := fmt.Sprintf("name: copy\nsource: {file: {path: %q, min_age: 0s}}\ntargets: [{file: {path: %q}}]\n%s\n", from, to, schema)
	harness.Must(s, os.WriteFile(filepath.Join(dir, "copy.yaml"), []byte(definition), 0o644))
	timeCommand(s, harness.Command(harness.Gridnode(s), "run", "copy.yaml"), dir, 0)
}

func writeXMLOrders(path string, count int) (want digest, err error) {
	file, err := os.Create(path)
	if err != nil {
		return want, err
	}
	out, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2))
	fmt.Fprintln(out, "<orders>")
	for id := 1; id <= count && err == nil; id++ {
		o, kept := makeOrder(random, id)
		if kept != nil {
			want.add(*kept)
		}
		fmt.Fprintf(out, "<order><id>%d</id><customer_id>%d</customer_id><email>%s</email><country>%s</country><status>%s</status>"+
			"<quantity>%d</quantity><unit_price>%s</unit_price><currency>%s</currency><created_at>%s</created_at><note>",
			o.ID, o.CustomerID, o.Email, o.Country, o.Status, o.Quantity, o.UnitPrice, o.Currency, o.CreatedAt)
		err = xml.EscapeText(out, []byte(o.Note))
		fmt.Fprintln(out, "</note></order>")
	}
	fmt.Fprintln(out, "</orders>")
	return want, errors.Join(err, out.Flush(), file.Close())
}
