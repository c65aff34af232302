package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// program has what the Go blocks take for granted, and places for their imports and statements.
const program = `package manual

import (
	"context"
	"encoding/json"
	"log"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/config"
)
%s
var _ = []any{json.Marshal, log.Fatal, strings.ToUpper, sqlx.Open, gridnode.Open, api.StatusOf, client.New, config.Local}

type Line struct{}

func _(ctx context.Context, dir string) error {
%s
	return nil
}
`

// compile takes a page's Go blocks as one function.
func compile(t *testing.T, blocks []excerpt) error {
	if len(blocks) == 0 {
		return nil
	}
	var imports, body strings.Builder
	for _, block := range blocks {
		fmt.Fprintf(&body, "//line %s\n", block.place())
		for line := range strings.Lines(block.text) {
			if strings.HasPrefix(line, "import ") {
				imports.WriteString(line)
				line = "\n"
			}
			body.WriteString(line)
		}
	}
	path := filepath.Join(t.TempDir(), "blocks.go")
	harness.Must(t, os.WriteFile(path, fmt.Appendf(nil, program, &imports, &body), 0o600))
	build := exec.Command("go", "build", path)
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}
