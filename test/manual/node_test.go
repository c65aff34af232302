package manual

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/config"
	"github.com/gridnode/gridnode/test/harness"
)

// tables are those that the SQL blocks take for granted.
var tables = map[string]string{
	"orders":   `{"schema": {"id": "int", "status": "string"}, "key": ["id"]}`,
	"payments": `{"schema": {"order_id": "int", "amount": "decimal"}, "key": ["order_id"]}`,
}

// node runs the SQL blocks, and has the schemas for the JSON ones.
type node struct {
	t       *testing.T
	url     string
	schemas []*jsonschema.Schema
}

func startNode(t *testing.T) *node {
	settings := config.Local(t.TempDir())
	settings.HTTP = "127.0.0.1:0"
	embedded, err := gridnode.Open(settings, gridnode.WithLogger(slog.New(slog.DiscardHandler)))
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, embedded.Close()) })
	harness.Must(t, embedded.Start())
	n := &node{t: t, url: "http://" + embedded.Addresses().HTTP}
	for name, table := range tables {
		_, err := n.call(http.MethodPut, "/v1/tables/"+name, table)
		harness.Must(t, err)
	}

	text, err := n.call(http.MethodGet, "/openapi.json", "")
	harness.Must(t, err)
	spec, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	harness.Must(t, err)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	harness.Must(t, compiler.AddResource("openapi.json", spec))
	for name := range spec.(map[string]any)["components"].(map[string]any)["schemas"].(map[string]any) {
		schema, err := compiler.Compile("openapi.json#/components/schemas/" + name)
		harness.Must(t, err)
		n.schemas = append(n.schemas, schema)
	}
	return n
}

func (n *node) call(method, path, body string) (string, error) {
	request, err := http.NewRequestWithContext(n.t.Context(), method, n.url+path, strings.NewReader(body))
	harness.Must(n.t, err)
	response, err := http.DefaultClient.Do(request)
	harness.Must(n.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusBadRequest {
		return "", fmt.Errorf("%s %s: %s", method, path, reply)
	}
	return string(reply), err
}

// checkJSON wants an object of the API that has all the block's fields.
func (n *node) checkJSON(text string) error {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return err
	}
	object, _ := value.(map[string]any)
	if len(object) == 0 || !slices.ContainsFunc(n.schemas, func(schema *jsonschema.Schema) bool {
		for field := range object {
			if schema.Properties[field] == nil {
				return false
			}
		}
		return schema.Validate(value) == nil
	}) {
		return errors.New("it fits no schema of /openapi.json")
	}
	return nil
}

var parameter = regexp.MustCompile(`\?\d+`)

func (n *node) runSQL(text string) error {
	parameters := parameter.FindAllString(text, -1)
	slices.Sort(parameters)
	body, err := json.Marshal(map[string]any{"sql": text, "args": slices.Repeat([]int{1}, len(slices.Compact(parameters)))})
	harness.Must(n.t, err)
	_, err = n.call(http.MethodPost, "/v1/query", string(body))
	return err
}
