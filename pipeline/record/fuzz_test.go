package record

import (
	"bytes"
	"encoding/json"
	"math/big"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gridnode/gridnode/test/fuzzing"
)

const fuzzedObject = `{"a": -1.50e3, "b\u00e9": "x\n\"é", "c": [1, {"d": null}], "e": true, "f": 12345678901234567890123}`

func FuzzObject(f *testing.F) {
	f.Add([]byte(fuzzedObject))
	f.Fuzz(func(t *testing.T, data []byte) {
		var b Block
		_ = b.AddJSON([]byte(fuzzedObject), 1) // The reader expects the names of the record before.
		var err error
		fuzzing.Frugal(t, len(data), func() { err = b.AddJSON(data, 2) })
		if valid := jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true)); valid != (err == nil) {
			t.Fatalf("the library finds %q valid: %t, and the reader says %v", data, valid, err)
		}
		if len(b.Records) < 2 {
			return
		}
		var want, got any
		if written := b.Records[1].AppendJSON(nil); json.Unmarshal(data, &want) == nil && (json.Unmarshal(written, &got) != nil || !reflect.DeepEqual(got, want)) {
			t.Fatalf("%s was read as %s", data, written)
		}
	})
}

func FuzzStoredBlock(f *testing.F) {
	seed := Block{File: "orders.json", Page: 2}
	_ = seed.AddJSON([]byte(fuzzedObject), 1)
	copy(seed.Add(NewSchema("price"), 2), []Value{Decimal(1990, 2)})
	f.Add(seed.Encode(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzzing.Frugal(t, len(data), func() {
			var first, second Block
			if first.Decode(data) != nil {
				return
			}
			stored := first.Encode(nil)
			if err := second.Decode(stored); err != nil || !bytes.Equal(second.Encode(nil), stored) {
				t.Fatalf("%x did not come back: %v", stored, err)
			}
		})
	})
}

func FuzzCell(f *testing.F) {
	for _, seed := range []string{"-1,234.50", "1.5e-7", "1e999999999", "2027-01-31T23:30:00.5+01:00", "2027-02-28", "TRUE", "[1]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		fuzzing.Frugal(t, len(text), func() {
			if v, err := ParseDecimal(text); err == nil {
				got, _ := new(big.Rat).SetString(v.String())
				if want, ok := new(big.Rat).SetString(text); ok && (got == nil || got.Cmp(want) != 0) {
					t.Fatalf("%q was read as %s", text, v)
				}
			}
			for _, kind := range []Kind{KindInt, KindDecimal, KindFloat, KindBool, KindDate, KindTimestamp} {
				column := TypeOf(kind)
				if v, err := column.Convert(Text(text)); err == nil && !v.IsNull() {
					// As text, 1.001 may be refused for want of a known decimal mark. It may never change.
					if again, err := column.Convert(Text(v.String())); err == nil && again.String() != v.String() {
						t.Fatalf("%q is the %s %s, which reads as %s: %v", text, kind, v, again, err)
					}
				}
			}
		})
	})
}
