package gridnode

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

// seed is a file of the --pipelines folder.
type seed struct {
	file string
	text []byte
}

// readSeeds refuses a folder with a broken definition before the node starts.
func readSeeds(dir string, connectors *pipeline.Registry) (seeds []seed, err error) {
	if dir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("%w: pipelines: %w", ErrSettings, err)
	}
	fileOf := map[string]string{}
	for _, entry := range entries {
		name := entry.Name()
		if ext := strings.ToLower(filepath.Ext(name)); ext != ".yaml" && ext != ".yml" || name[0] == '.' {
			continue
		}
		file := filepath.Join(dir, name)
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("%w: pipelines: %w", ErrSettings, err)
		}
		definition, err := pipeline.Parse(file, text, connectors)
		if err != nil {
			return nil, err
		}
		if other, ok := fileOf[definition.Name]; ok {
			return nil, fmt.Errorf("%w: pipelines: %s and %s both define %q", ErrSettings, other, file, definition.Name)
		}
		fileOf[definition.Name] = file
		seeds = append(seeds, seed{file, text})
	}
	return seeds, nil
}

// applySeeds stores the seeds as soon as there is a cluster to take them.
func (n *Node) applySeeds(ctx context.Context) error {
	const pause = time.Second
	for todo := n.seeds; len(todo) > 0; {
		stored, applied, err := n.feeds.SeedPipeline(ctx, todo[0].file, todo[0].text)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, grid.ErrUnavailable):
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
			continue
		case err != nil:
			return fmt.Errorf("apply %s: %w", todo[0].file, err)
		case applied:
			n.log.Info("applied a pipeline", "pipeline", stored.Name, "version", stored.Version, "file", todo[0].file)
		}
		todo = todo[1:]
	}
	n.seeded.Store(true)
	return nil
}
