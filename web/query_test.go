package web_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/api"
)

func TestAQueryIsAnsweredInTheFormatAskedFor(t *testing.T) {
	n := start(t)
	decode[api.Table](t, n.send("PUT /v1/tables/t", `{"schema":{"id":"int","price":"decimal","note":"string","data":"bytes","doc":"json"},"key":["id"]}`), 200)
	insert := `{"sql":"INSERT INTO t VALUES (?,?,?,?,?)","args":[7,12345678901234567890.10,"=1+1",{"base64":"AP8="},{"a":[null]}]}`
	for range 2 {
		if r := decode[api.QueryResult](t, n.send("POST /v1/query", insert, "Idempotency-Key", "k"), 200); r.Changed != 1 {
			t.Errorf("the insert gives %+v", r)
		}
	}
	if r := n.send("POST /v1/query", insert); r.status != http.StatusConflict {
		t.Errorf("a second row with the key gives %d %s", r.status, r.body)
	}
	const head = `{"columns":["id","price","note","data","doc","id"],"types":["int","decimal","string","bytes","",""]`
	const row = `[7,12345678901234567890.10,"=1+1","AP8=",{"a":[null]},null]` + "\n"
	for accept, want := range map[string]string{
		"*/*":              head + `,"rows":[` + row + `],"partitions":1}` + "\n",
		api.MediaRows:      head + "}\n" + row + `{"partitions":1}` + "\n",
		api.MediaJSONLines: `{"id":7,"price":12345678901234567890.10,"note":"=1+1","data":"AP8=","doc":{"a":[null]},"id:1":null}` + "\n",
		api.MediaCSV:       "id,price,note,data,doc,id\n" + `7,12345678901234567890.10,'=1+1,AP8=,"{""a"":[null]}",` + "\n",
	} {
		r := n.send("POST /v1/query", `{"sql":"SELECT *, ?2 AS id FROM t WHERE id = ?1","args":[7,null]}`, "Accept", accept)
		if r.body != want || r.header.Get(api.RouteHeader) != `[{"arg":1}]` {
			t.Errorf("as %s: %v\n%s\nwant\n%s", accept, r.header, r.body, want)
		}
	}
}

func TestAQueryThatFailsLateNeverLooksWhole(t *testing.T) {
	n := start(t)
	decode[api.Table](t, n.send("PUT /v1/tables/t", `{"schema":{"id":"int"},"key":["id"],"global":true}`), 200)
	decode[api.QueryResult](t, n.send("POST /v1/query", `{"sql":"INSERT INTO t VALUES (1), (2), (3)"}`), 200)
	const failing = `{"sql":"SELECT hex(zeroblob(100000)), json(iif(id = 3, '{', '1')) FROM t"}`

	if r := n.send("POST /v1/query", failing, "Accept", api.MediaRows); r.status != 200 || !strings.HasSuffix(r.body, `"detail":"malformed JSON"}}`+"\n") {
		t.Errorf("the stream has status %d and ends in %s", r.status, r.body[max(len(r.body)-200, 0):])
	}
	request, err := http.NewRequest(http.MethodPost, n.url+"/v1/query", strings.NewReader(failing))
	must(t, err)
	request.Header.Set("Accept", api.MediaCSV)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err == nil {
		t.Error("the CSV ended as if it were whole")
	}
}
