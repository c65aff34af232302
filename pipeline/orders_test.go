package pipeline

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/pipeline/record"
)

const ordersDefinition = `
schema:
  id: {type: int, required: true}
  customer_id: int
  email: string
  country: string
  status: string
  quantity: int
  unit_price: decimal
  currency: string
  created_at: timestamp
  note: string
steps:
  - validate: [quantity > 0, unit_price >= 0, email contains "@"]
  - set: {total: quantity * unit_price, email: lower(email)}`

const ordersPerChunk = 2000

// orders returns the same rows as cells and as JSON Lines. One in invalidEvery breaks a rule.
func orders(t testing.TB, invalidEvery int) map[string]Chunk {
	random := rand.New(rand.NewPCG(1, 2))
	var cells, lines strings.Builder
	cells.WriteString("id,customer_id,email,country,status,quantity,unit_price,currency,created_at,note\n")
	for i := 1; i <= ordersPerChunk; i++ {
		row := []any{
			i, random.IntN(100000), fmt.Sprintf("User%d@Example.com", random.IntN(100000)), "FR", "paid", min(i%invalidEvery, 1+random.IntN(9)),
			record.Decimal(random.Int64N(50000), 2), "EUR", time.Unix(1.8e9+random.Int64N(1e7), 0).UTC().Format(time.RFC3339), "leave it with the neighbour at number 12",
		}
		fmt.Fprintf(&cells, "%v,%v,%v,%v,%v,%v,%v,%v,%v,%v\n", row...)
		fmt.Fprintf(&lines, `{"id":%v,"customer_id":%v,"email":%q,"country":%q,"status":%q,"quantity":%v,"unit_price":%v,"currency":%q,"created_at":%q,"note":%q}`+"\n", row...)
	}
	return map[string]Chunk{"cells": chunkOf(t, cells.String()), "json": chunkOf(t, lines.String())}
}

func TestValidRecordsAllocateNothing(t *testing.T) {
	for name, chunk := range orders(t, ordersPerChunk+1) {
		gate, w := define(t, ordersDefinition).NewGate(nil, Env{}), new(workspace)
		perChunk := testing.AllocsPerRun(10, func() {
			if r, err := gate.process(t.Context(), w, &chunk); err != nil || r.Kept != ordersPerChunk {
				t.Fatalf("got %+v, %v", r, err)
			}
		})
		if perChunk > 10 {
			t.Errorf("%s: %v allocations for %d records", name, perChunk, ordersPerChunk)
		}
	}
}

// BenchmarkOrders takes split cells, or JSON text, through the gate to JSON Lines.
func BenchmarkOrders(b *testing.B) {
	for _, name := range []string{"cells", "json"} {
		b.Run(name, func(b *testing.B) {
			chunks := slices.Repeat([]Chunk{orders(b, 100)[name]}, 50)
			gate := define(b, ordersDefinition).NewGate(NewPool(0), Env{})
			for b.Loop() {
				if err := gate.Run(b.Context(), emitting(chunks...), func(*Result) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*len(chunks)*ordersPerChunk)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
