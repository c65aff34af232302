package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/gridnode/gridnode/feeds"
)

// applySiblings stores the pipelines that a file's feeds start, which `run` finds in the same folder.
func applySiblings(ctx context.Context, s session, file pipelineFile) error {
	found := map[string]bool{file.Name: true}
	for wanted := feeds.Children(file.Definition); len(wanted) > 0; wanted = wanted[1:] {
		if found[wanted[0]] {
			continue
		}
		sibling, err := findSibling(filepath.Dir(file.path), wanted[0])
		if err != nil {
			return err
		}
		if _, err := s.PutPipeline(ctx, sibling.Name, sibling.text); err != nil {
			return err
		}
		found[sibling.Name], wanted = true, append(wanted, feeds.Children(sibling.Definition)...)
	}
	return nil
}

func findSibling(dir, name string) (found pipelineFile, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return found, err
	}
	for _, entry := range entries {
		extension := filepath.Ext(entry.Name())
		if extension != ".yaml" && extension != ".yml" {
			continue
		}
		file, err := readPipeline(filepath.Join(dir, entry.Name()))
		switch {
		case err != nil && strings.TrimSuffix(entry.Name(), extension) == name:
			return found, err
		case err != nil || file.Name != name:
		case found.Definition != nil:
			return found, usagef("%s and %s both define %q", found.path, file.path, name)
		default:
			found = file
		}
	}
	if found.Definition == nil {
		return found, usagef("no valid .yaml file in %s defines the pipeline %q, which a feed target names", dir, name)
	}
	return found, nil
}
