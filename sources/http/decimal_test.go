package httpsource_test

import (
	"fmt"
	"testing"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

func TestADecimalCommaOnOnePageSettlesTheNext(t *testing.T) {
	env, decimal := testEnv(), record.TypeOf(record.KindDecimal)
	env.Fields = []pipeline.Field{{Name: "price", From: "price", Type: "decimal"}}
	for first, want := range map[string]string{"3,50": "[3.50 1200]", "3.50": "[3.50 1.200]"} {
		source := script(t,
			exchange{"/", "Link: </2>; rel=next\n" + `[{"price": "` + first + `"}]`},
			exchange{"/2", `[{"price": "1.200"}]`},
		).source(t, "/", "paginate: {by: link}")
		var prices []string
		for page := (pipeline.Page{More: true}); page.More; {
			reader, err := source.Open(t.Context(), env, page.Next)
			if err != nil {
				t.Fatal(err)
			}
			var b record.Block
			if page, err = reader.Page(t.Context(), func(c pipeline.Chunk) error { return c.Parse(&b) }); err != nil {
				t.Fatal(err)
			}
			price, _ := decimal.Convert(b.Records[0].Values[0])
			prices = append(prices, price.String())
		}
		if fmt.Sprint(prices) != want {
			t.Errorf("got %s, want %s", prices, want)
		}
	}
}
