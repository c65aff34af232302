package record

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestObjectsAreReadAsTheLibraryReadsThem(t *testing.T) {
	values := []string{
		`0`, `-0`, `12`, `-1.50`, `1e5`, `1E-07`, `null`, `true`, `false`, `""`, `"plain and rather long"`, `"café ~` + "\x7f\"",
		`"a \"b\" \\ and \u00e9\ud83d\ude00"`, `[]`, `[1, {"a": "b c"}]`, `{"x":{}}`,
	}
	damage := strings.Split("\" \\ , : { } [ ] 0 - + . e n \t \n \x00 \x1f \xff \xc3 \u00a0 \\ud800 ", " ")
	random, valid := rand.New(rand.NewPCG(1, 2)), 0
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var b Block
	for range 50_000 {
		var members []string
		for _, name := range []string{`"id"`, `"a\"b"`, `"é"`, `"a longer name"`}[:random.IntN(5)] {
			members = append(members, pick("", "", " ")+name+pick(":", ":", " :\r\n")+pick(values...))
		}
		text := "{" + strings.Join(members, ",") + pick("}", " } ")
		for range random.IntN(3) {
			at := 1 + random.IntN(len(text))
			text = text[:at] + pick(damage...) + text[min(at+random.IntN(3), len(text)):]
		}
		b.Reset()
		err := b.AddJSON([]byte(text), 1)
		want := jsontext.Value(text)
		if want.IsValid(repeatsAllowed) != (err == nil) {
			t.Fatalf("%q: %v", text, err)
		}
		if len(b.Records) == 0 {
			continue
		}
		got := jsontext.Value(b.Records[0].AppendJSON(nil))
		if valid++; got.Format(repeatsAllowed) != nil || want.Format(repeatsAllowed) != nil || string(got) != string(want) {
			t.Fatalf("%q came back as %s", text, got)
		}
	}
	if valid < 10_000 {
		t.Errorf("only %d objects were valid", valid)
	}
}
