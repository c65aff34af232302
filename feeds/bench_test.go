package feeds

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func BenchmarkFile(b *testing.B) {
	const rows = 1_000_000
	c, random := startCluster(b, 1), rand.New(rand.NewPCG(1, 2))
	text := []byte("id,email,quantity,unit_price,created_at,note\n")
	for id := range rows {
		text = fmt.Appendf(text, "%d,User%d@example.com,%d,%d.%02d,2027-01-%02dT10:%02d:00Z,leave parcel %x at the side door\n",
			id, random.IntN(1e6), random.IntN(100), random.IntN(500), random.IntN(100), 1+random.IntN(28), random.IntN(60), random.Uint32())
	}
	c.write("in.csv", string(text))
	c.apply("source: {file: {path: in.csv, min_age: 0s}}",
		"schema: {id: int, email: string, quantity: int, unit_price: decimal, created_at: timestamp}",
		"steps: [{validate: {name: positive, rule: quantity > 0}}, {set: {total: quantity * unit_price, email: lower(email)}}]", toFile)
	for b.Loop() {
		c.ends(c.submit(), "succeeded")
	}
	b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
}

// BenchmarkCascade measures what a page costs when the API answers at once.
func BenchmarkCascade(b *testing.B) {
	const pages = 1000
	for _, nodes := range []int{1, 3} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) {
			c := startCluster(b, nodes)
			c.apply(serveAPI(b, pages).source(), toFile)
			for b.Loop() {
				c.ends(c.submit(), "succeeded")
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(pages*b.N), "µs/page")
		})
	}
}
