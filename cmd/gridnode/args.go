package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/pipeline"
)

// takes checks a command's one argument, which is written as in its usage: ID,
// [ID] or FILE...
func takes(name string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && !strings.HasPrefix(name, "[") {
			return fmt.Errorf("%s needs %s", cmd.Name(), name)
		}
		if len(args) > 1 && !strings.HasSuffix(name, "...") {
			return fmt.Errorf("%s takes one %s, and got %d", cmd.Name(), strings.Trim(name, "[]"), len(args))
		}
		return nil
	}
}

// paramsFlag collects --param NAME=VALUE.
type paramsFlag api.Params

func (p *paramsFlag) declare(cmd *cobra.Command) {
	*p = paramsFlag{}
	cmd.Flags().Var(p, "param", "a parameter of the pipeline, as `NAME=VALUE`; repeatable")
}

func (p *paramsFlag) Type() string   { return "param" }
func (p *paramsFlag) String() string { return "" }

func (p *paramsFlag) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" {
		return errors.New("it must be NAME=VALUE")
	}
	if _, twice := (*p)[name]; twice {
		return fmt.Errorf("%s is given twice", name)
	}
	(*p)[name] = value
	return nil
}

// pipelineFile is a valid definition, and where it came from.
type pipelineFile struct {
	path string
	text []byte
	*pipeline.Definition
}

func readPipeline(path string) (pipelineFile, error) {
	// Far above any definition, and small enough to refuse a data file given by mistake at once.
	const maxBytes = 4 << 20
	file, err := os.Open(path)
	if err != nil {
		return pipelineFile{}, usageError{err}
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return pipelineFile{}, usageError{err}
	}
	if len(text) > maxBytes {
		return pipelineFile{}, usagef("%s is larger than %d MiB: is it a pipeline file?", path, maxBytes>>20)
	}
	definition, err := gridnode.ParsePipeline(path, text)
	return pipelineFile{path, text, definition}, err
}

// readPipelines returns the valid files, and the problems of all the others.
func readPipelines(paths []string) (files []pipelineFile, err error) {
	var problems pipeline.Problems
	for _, path := range paths {
		file, err := readPipeline(path)
		if more, ok := errors.AsType[pipeline.Problems](err); ok {
			problems = append(problems, more...)
		} else if err != nil {
			return nil, err
		} else {
			files = append(files, file)
		}
	}
	if len(problems) > 0 {
		return files, problems
	}
	return files, nil
}
