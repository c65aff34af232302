package formats_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline/record"
)

func TestAWorkbookOfManyPiecesIsReadBack(t *testing.T) {
	var values []record.Value
	var want []string
	for i := range 4000 {
		text := fmt.Sprint(strings.Repeat("row ", 250), i)
		values, want = append(values, record.String(text)), append(want, fmt.Sprintf(`%d {"v":%q}`, i+2, text))
	}
	if got, err := read("xlsx", file("xlsx", column(values...)), formats.Options{}, 128<<10, false); err != nil || !slices.Equal(got, want) {
		t.Errorf("%d rows, which differ; %v", len(got), err)
	}
}
