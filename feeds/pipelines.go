package feeds

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

// PutPipeline stores text as the newest version of its pipeline, unless it is
// that already. name, if given, must be the one in the text. file labels errors.
func (s *Service) PutPipeline(ctx context.Context, name, file string, text []byte) (api.Pipeline, error) {
	def, err := pipeline.Parse(cmp.Or(file, name), text, s.cfg.Connectors)
	if err != nil {
		return api.Pipeline{}, invalid(err)
	}
	if name != "" && name != def.Name {
		return api.Pipeline{}, refuse(grid.ErrInvalid, "the definition is named %q, but was sent as %q", def.Name, name)
	}
	key := pipelinePrefix + def.Name
	var newest pipelineRecord
	err = untilAgreed(func() error {
		home, stored, err := s.readAtHome(ctx, def.Name, key)
		if err != nil {
			return err
		}
		if newest, err = decode[pipelineRecord](stored); err != nil || bytes.Equal(newest.Text, text) {
			return err
		}
		newest = pipelineRecord{Version: newest.Version + 1, Text: text, UpdatedAt: s.cfg.Now().UTC()}
		_, err = s.grid.Commit(ctx, home, arm(grid.Change{
			If:  []grid.Check{{Key: key, Value: stored}},
			Ops: []grid.KeyOp{put(key, newest), put(versionKey(def.Name, text), newest.Version)},
		}, def.Name, def.Schedule != nil))
		return err
	})
	if err != nil {
		return api.Pipeline{}, fmt.Errorf("store pipeline %s: %w", def.Name, err)
	}
	return s.withSchedule(ctx, newest.describe(def.Name))
}

// SeedPipeline is PutPipeline for a text that has never been a version. A node that
// restarts with old files therefore undoes no later change or deletion.
func (s *Service) SeedPipeline(ctx context.Context, file string, text []byte) (stored api.Pipeline, applied bool, err error) {
	def, err := pipeline.Parse(file, text, s.cfg.Connectors)
	if err != nil {
		return api.Pipeline{}, false, invalid(err)
	}
	_, version, err := s.readAtHome(ctx, def.Name, versionKey(def.Name, text))
	if err != nil {
		return api.Pipeline{}, false, fmt.Errorf("read pipeline %s: %w", def.Name, err)
	}
	if version != nil {
		number, err := decode[int](version)
		return api.Pipeline{Name: def.Name, Version: number}, false, err
	}
	stored, err = s.PutPipeline(ctx, "", file, text)
	return stored, err == nil, err
}

// Pipeline returns the newest version.
func (s *Service) Pipeline(ctx context.Context, name string) (api.Pipeline, error) {
	_, newest, err := s.findPipeline(ctx, name)
	if err != nil {
		return api.Pipeline{}, err
	}
	return s.withSchedule(ctx, newest.describe(name))
}

// Pipelines lists pipelines by name, without their text. next is empty at the end.
func (s *Service) Pipelines(ctx context.Context, after string, limit int) (items []api.Pipeline, next string, err error) {
	found, err := s.grid.Scan(ctx, grid.Range{Prefix: pipelinePrefix, After: pipelinePrefix + after, Limit: pageSize(limit)})
	if err != nil {
		return nil, "", fmt.Errorf("list pipelines: %w", err)
	}
	items = make([]api.Pipeline, len(found.Rows))
	for i, row := range found.Rows {
		newest, err := decode[pipelineRecord](row.Value)
		if err != nil {
			return nil, "", err
		}
		newest.Text = nil
		if items[i], err = s.withSchedule(ctx, newest.describe(strings.TrimPrefix(row.Key, pipelinePrefix))); err != nil {
			return nil, "", err
		}
		if found.More {
			next = items[i].Name
		}
	}
	return items, next, nil
}

// DeletePipeline removes a pipeline. Its feeds carry on with their own copies.
func (s *Service) DeletePipeline(ctx context.Context, name string) error {
	home, _, err := s.findPipeline(ctx, name)
	if err != nil {
		return err
	}
	gone := grid.Change{Ops: []grid.KeyOp{grid.Delete(pipelinePrefix + name), grid.Delete(scheduleKey(name)), grid.Delete(successKey(name))}}
	if _, err := s.grid.Commit(ctx, home, arm(gone, name, false)); err != nil {
		return fmt.Errorf("delete pipeline %s: %w", name, err)
	}
	return nil
}

// readAtHome reads a key in the partition that a pipeline's name picks.
func (s *Service) readAtHome(ctx context.Context, name, key string) (home int, stored []byte, err error) {
	if home, err = s.grid.Place(ctx, pipelinePrefix+name, ""); err != nil {
		return 0, nil, err
	}
	view, err := s.grid.Read(ctx, home, grid.Query{Keys: []string{key}})
	if err != nil {
		return 0, nil, err
	}
	return home, view.Values[0], nil
}

func (s *Service) findPipeline(ctx context.Context, name string) (home int, newest pipelineRecord, err error) {
	home, stored, err := s.readAtHome(ctx, name, pipelinePrefix+name)
	if err != nil {
		return 0, newest, fmt.Errorf("read pipeline %s: %w", name, err)
	}
	if stored == nil {
		return 0, newest, s.noPipeline(ctx, name)
	}
	newest, err = decode[pipelineRecord](stored)
	return home, newest, err
}

func (s *Service) noPipeline(ctx context.Context, name string) error {
	return refuse(grid.ErrNotFound, "there is no pipeline %q%s", name, s.nearestPipeline(ctx, name))
}

// nearestPipeline returns a hint for a misspelt name, or "". It is only a
// courtesy, so it reads one page of names and does not wait for a stalled partition.
func (s *Service) nearestPipeline(ctx context.Context, name string) string {
	const longestName, mostNames = 256, 1000
	if len(name) > longestName {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	stored, _, err := s.Pipelines(ctx, "", mostNames)
	if err != nil {
		return ""
	}
	names := make([]string, len(stored))
	for i, p := range stored {
		names[i] = p.Name
	}
	return pipeline.Suggest(name, names)
}

func (r pipelineRecord) describe(name string) api.Pipeline {
	return api.Pipeline{Name: name, Version: r.Version, Definition: string(r.Text), UpdatedAt: r.UpdatedAt}
}

// maxCachedDefinitions is far above the versions that a node runs at one time.
const maxCachedDefinitions = 512

// definitionCache spares each attempt of a feed the parsing of its definition.
type definitionCache struct {
	mu     sync.Mutex
	byText map[string]*pipeline.Definition
}

func (c *definitionCache) parse(name string, text []byte, connectors *pipeline.Registry) (*pipeline.Definition, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if def, ok := c.byText[string(text)]; ok {
		return def, nil
	}
	def, err := pipeline.Parse(name, bytes.Clone(text), connectors)
	if err != nil {
		return nil, err
	}
	if c.byText == nil || len(c.byText) == maxCachedDefinitions {
		c.byText = map[string]*pipeline.Definition{}
	}
	c.byText[string(text)] = def
	return def, nil
}
