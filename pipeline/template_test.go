package pipeline

import (
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/pipeline/record"
)

var templateEnv = Env{
	FeedID: "f1", Started: time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC),
	Params: Params{"odd": record.String(`a/b?c=d&e "f"`), "up": record.String(".."), "n": record.Int(9007199254740993), "host": record.String("eu")},
	Secret: func(string) (string, error) { return "https://h/x?k=1", nil },
}

func TestAValueStaysAValue(t *testing.T) {
	url, path := Template.URL, Template.Path
	for _, c := range []struct {
		fill           func(Template, Env) (string, error)
		template, want string // an empty want is a permanent error
	}{
		{url, "https://h/${params.odd}?q=${params.odd}", "https://h/a%2Fb%3Fc=d&e%20%22f%22?q=a%2Fb%3Fc%3Dd%26e+%22f%22"},
		{url, "https://${params.host}.h/", "https://eu.h/"},
		{url, "https://${params.odd}.h/", ""},
		{url, "https://h/a/${params.up}/b", ""},
		{url, "${secrets.HOOK}&n=${params.n}", "https://h/x?k=1&n=9007199254740993"},
		{url, "https://h/?c=${cursor}&n=1&u=${until}&w=${watermark}", "https://h/?n=1"},
		{url, "https://h/?c=${cursor}", "https://h/"},
		{path, "out/${feed.date}/${feed.id}-$${x}.csv", "out/2027-01-02/f1-${x}.csv"},
		{path, "out/${params.odd}.csv", ""},
		{path, "out/${params.up}/x.csv", ""},
		{path, "${cursor}/x.csv", ""},
	} {
		template, err := ParseTemplate(c.template)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := c.fill(template, templateEnv); got != c.want || IsPermanent(err) != (c.want == "") {
			t.Errorf("%s: got %q, %v", c.template, got, err)
		}
	}
}

func TestABodyKeepsTypes(t *testing.T) {
	source := define(t, `
params: {n: , odd: }
source:
  api:
    method: POST
    body: {z: "${params.n}", after: "${cursor}", list: [1.10, "2", true, "is ${params.odd}"], none: {}}
    paginate: {by: x, while: 'body.more and headers["X-Left"] > params.n'}`).Source.(*apiSource)
	const want = `{"z":9007199254740993,"after":null,"list":[1.10,"2",true,"is a/b?c=d&e \"f\""],"none":{}}`
	if got, err := source.Body.Value(templateEnv); err != nil || got.String() != want || !source.Body.Uses("cursor") || source.Body.Uses("secrets") {
		t.Errorf("got %s, %v", got, err)
	}
	body, _ := record.ParseJSON([]byte(`{"more":true}`))
	headers, _ := record.ParseJSON([]byte(strings.ToLower(`{"X-Left":"9007199254740994"}`)))
	if got, err := source.Paging.While.Eval(templateEnv, map[string]record.Value{"body": body, "headers": headers}); err != nil || !got.Bool() {
		t.Errorf("while gave %s, %v", got, err)
	}
}
