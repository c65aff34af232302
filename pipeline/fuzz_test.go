package pipeline

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/test/fuzzing"
)

func FuzzDefinition(f *testing.F) {
	f.Add(string(complete("params: {n: {default: 1}}\nschema: {a: &t {type: date, format: DD/MM/YYYY}, b: *t}\n" +
		"steps:\n  - validate: [a > b, {rule: 'sum(c, .x) in 1..params.n'}]\n  - set: {d: lower(e.f)}\n  - rename: {d: g}")))
	f.Add(string(complete("schedule: {cron: '30 2 * * *', timezone: Europe/Paris}\npartition_code: !!str >-\n  a\n? x\n: {<<: {a: 1}}\n---\n")))
	f.Fuzz(func(t *testing.T, text string) {
		fuzzing.Frugal(t, len(text), func() {
			if d, err := Parse("p.yaml", []byte(text), testRegistry); (d == nil) == (err == nil) {
				t.Errorf("got %v and %v", d, err)
			}
		})
	})
}

func FuzzTemplate(f *testing.F) {
	f.Add("https://h/${params.odd}?c=${cursor}&n=${ params.n }&w=${watermark}$${x}")
	f.Add("?=${cursor}&${cursor}")
	f.Fuzz(func(t *testing.T, source string) {
		fuzzing.Frugal(t, len(source), func() {
			if template, err := ParseTemplate(source); err == nil {
				_, _ = template.URL(templateEnv)
				_, _ = template.Path(templateEnv)
				_, _ = template.Value(templateEnv)
			}
			escaped, err := ParseTemplate(strings.ReplaceAll(source, "${", "$${"))
			if text, _ := escaped.Text(templateEnv); err != nil || text != source {
				t.Fatalf("%q, escaped, gave %q: %v", source, text, err)
			}
		})
	})
}

func FuzzSubstitutedValue(f *testing.F) {
	f.Add("a/../b?c=d&e#f %2F")
	link, _ := ParseTemplate("https://h/a/${params.v}/z?q=${params.v}")
	file, _ := ParseTemplate("out/${params.v}/z")
	f.Fuzz(func(t *testing.T, value string) {
		env := Env{Params: Params{"v": record.String(value)}}
		if text, err := link.URL(env); err == nil {
			u, err := url.Parse(text)
			if err != nil || u.Host != "h" || u.Path != "/a/"+value+"/z" || strings.Count(path.Clean(u.EscapedPath()), "/") != 3 ||
				len(u.Query()) != 1 || u.Query().Get("q") != value {
				t.Fatalf("%q gave %s: %v", value, text, err)
			}
		}
		if text, err := file.Path(env); err == nil && path.Dir(path.Dir(text)) != "out" {
			t.Fatalf("%q gave %s", value, text)
		}
	})
}
