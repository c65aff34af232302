package rows

import (
	"slices"
	"testing"

	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/test/fuzzing"
)

func FuzzPack(f *testing.F) {
	pack := func(rows ...Row) []byte {
		var b Builder
		for _, r := range rows {
			b.Add(r)
		}
		return b.Pack(nil)
	}
	f.Add(pack(Row{"a", []record.Value{record.Int(1), record.String("x")}}, Row{Key: "b"}, Row{"c", []record.Value{record.Decimal(15, 1)}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzzing.Frugal(t, len(data), func() {
			first, err := Unpack(data, 3)
			if err != nil {
				return
			}
			second, err := Unpack(pack(first...), 3)
			if err != nil || !slices.EqualFunc(first, second, func(a, b Row) bool { return a.Key == b.Key && slices.Equal(a.Values, b.Values) }) {
				t.Fatalf("the rows of %x did not come back: %v", data, err)
			}
		})
	})
}
