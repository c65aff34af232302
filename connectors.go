package gridnode

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/feeds"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/query"
	filesource "github.com/gridnode/gridnode/sources/file"
	httpsource "github.com/gridnode/gridnode/sources/http"
	sqlsource "github.com/gridnode/gridnode/sources/sql"
	filetarget "github.com/gridnode/gridnode/targets/file"
	httptarget "github.com/gridnode/gridnode/targets/http"
	sqltarget "github.com/gridnode/gridnode/targets/sql"
)

// SecretPrefix begins the name of every variable that a pipeline may read.
const SecretPrefix = "GRIDNODE_SECRET_"

// newRegistry calls tables only when a feed runs.
func newRegistry(outbound *httpclient.Client, databases *sqldb.Pool, tables func() *query.Service) *pipeline.Registry {
	return pipeline.NewRegistry(httpsource.Connector(outbound), filesource.Connector(outbound), filetarget.Connector(outbound), httptarget.Connector(outbound),
		sqlsource.Connector(databases), sqltarget.Connector(databases), query.Source(tables), query.Target(tables), feeds.PushSource, feeds.FeedTarget)
}

// ParsePipeline checks a definition against the connectors that a node has,
// without one. The file's name labels the errors, which are pipeline.Problems.
func ParsePipeline(file string, text []byte) (*pipeline.Definition, error) {
	return pipeline.Parse(file, text, detachedRegistry())
}

// PipelineSchema returns the JSON Schema of pipeline files, for editors.
func PipelineSchema() []byte { return detachedRegistry().JSONSchema() }

func detachedRegistry() *pipeline.Registry {
	return newRegistry(httpclient.New(httpclient.LinkLocal()), sqldb.NewPool(httpclient.LinkLocal()), nil)
}

// denyList adds to the link-local ranges, so that naming one more range never opens those.
func denyList(entries []string) (httpclient.DenyList, error) {
	ranges := slices.DeleteFunc(slices.Clone(entries), func(entry string) bool { return entry == "none" })
	list, err := httpclient.ParseDenyList(ranges)
	if err != nil {
		return nil, fmt.Errorf("egress-deny: %w", err)
	}
	if len(ranges) == len(entries) {
		list = append(list, httpclient.LinkLocal()...)
	}
	return list, nil
}

// secrets reads a secret each time it is used, so that a rotated file needs no restart.
func secrets(dir string) func(name string) (string, error) {
	return func(name string) (string, error) {
		if value, ok := os.LookupEnv(SecretPrefix + name); ok {
			return value, nil
		}
		if dir != "" && filepath.IsLocal(name) {
			text, err := os.ReadFile(filepath.Join(dir, name))
			if err == nil {
				return strings.TrimRight(string(text), "\r\n"), nil
			}
			if !errors.Is(err, fs.ErrNotExist) {
				return "", fmt.Errorf("read the secret %s: %w", name, err)
			}
		}
		return "", fmt.Errorf("the secret %s is not set: export %s%[1]s, or put a file named %[1]s in --secrets-dir", name, SecretPrefix)
	}
}
