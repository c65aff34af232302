package record

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestJSONPassesThroughUnchanged(t *testing.T) {
	var b Block
	cases := [][2]string{
		{`{"b":1.50,"a":9007199254740993,"c":null}`, ""},
		{`{"a":1e400,"b":true}`, ""},
		{`{}`, ""},
		{` { "k\u00e9y" : "a\n\"b\"" , "n" : { "x" : [ 1.0 , "a b" ] } } ` + "\r\n", `{"kéy":"a\n\"b\"","n":{"x":[1.0,"a b"]}}`},
	}
	for _, c := range cases {
		if err := b.AddJSON([]byte(c[0]), 1); err != nil {
			t.Fatal(err)
		}
	}
	for i, c := range cases {
		if c[1] == "" {
			c[1] = c[0]
		}
		if got := string(b.Records[i].AppendJSON(nil)); got != c[1] {
			t.Errorf("got %s, want %s", got, c[1])
		}
	}
	if null, absent := b.Records[0].Get("c"), b.Records[1].Get("c"); null.Kind() != KindNull || absent.Kind() != KindAbsent {
		t.Errorf("null is %s and absent is %s", null.Kind(), absent.Kind())
	}
}

func TestJSONThatIsNoRecord(t *testing.T) {
	for _, invalid := range []string{``, `{"a":1`, `{"a":1,}`, `{"a":1} x`, `{"a":1}{}`, "{\"a\":\"\xe9\"}", `{"a":` + strings.Repeat("[", 20000)} {
		var b Block
		if err := b.AddJSON([]byte(invalid), 1); err == nil || len(b.Records)+len(b.Malformed) > 0 {
			t.Errorf("%.20q: got %v", invalid, err)
		}
	}
	for valid, want := range map[string]string{`[1]`: "must be a JSON object", `{"a":1,"a":2}`: `"a" appears twice`} {
		var b Block
		if err := b.AddJSON([]byte(valid), 7); err != nil || len(b.Malformed) != 1 || !strings.Contains(b.Malformed[0].Message, want) {
			t.Errorf("%s: got %v, %+v", valid, err, b.Malformed)
		}
	}
}

func TestAReusedBlockAllocatesNothing(t *testing.T) {
	lines := [][]byte{[]byte(`{"a":1,"b":"x\ty"}`), []byte(`{"b":[1],"c":null}`)}
	var b Block
	fill := func() {
		b.Reset()
		for i := range 1000 {
			if err := b.AddJSON(lines[i%2], int64(i)); err != nil {
				t.Fatal(err)
			}
		}
	}
	fill()
	fill()
	if n := testing.AllocsPerRun(5, fill); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestStoredForm(t *testing.T) {
	big, _ := ParseDecimal("123456789012345678901234567890.5")
	when := time.Unix(-5, 7)
	values := []Value{{}, Null(), Text("02"), Number("1e2"), String(""), Int(-1), Decimal(1990, 2), big, Float(0.1), Bool(true),
		Date(when), Timestamp(when), Bytes([]byte{0, 255}), Array(Null())}
	schemas := []*Schema{NewSchema("a"), NewSchema("b")}
	in := Block{File: "in.csv", Page: 3}
	for i, v := range values {
		in.Add(schemas[i%2], int64(10*i))[0] = v
	}
	data := in.Encode(nil)
	var out Block
	if err := out.Decode(data); err != nil || out.File != in.File || out.Page != in.Page || len(out.Records) != len(values) {
		t.Fatalf("got %+v, %v", out, err)
	}
	for i, r := range out.Records {
		if r.Get(schemas[i%2].Names()[0]) != values[i] || r.Row != int64(10*i) {
			t.Errorf("record %d is %+v", i, r)
		}
	}
	if err := out.Decode(data[:len(data)-1]); !errors.Is(err, ErrDamaged) {
		t.Errorf("a cut block gave %v", err)
	}
}
