package gridnode

import (
	"context"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/sources/lookup"
)

// lookups is the Env.Lookup of a node. tables opens a grid table, and is nil where there is no grid.
func lookups(tables pipeline.OpenLookup) pipeline.OpenLookup {
	files := lookup.NewFiles()
	return func(ctx context.Context, env pipeline.Env, from pipeline.LookupSource) (pipeline.Finder, error) {
		switch {
		case from.File != nil:
			return files.Open(ctx, env, from)
		case tables == nil:
			return nil, pipeline.Permanentf("tables are in the grid, so this needs a node: use `gridnode run` or `gridnode submit`")
		}
		return tables(ctx, env, from)
	}
}
