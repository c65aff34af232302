package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/config"
)

const maxSample = 10_000

// checked is a valid file.
type checked struct {
	File   string           `json:"file"`
	Name   string           `json:"name"`
	Sample *gridnode.Sample `json:"sample,omitzero"`
}

func (a *app) checkCommand() *cobra.Command {
	var (
		params  paramsFlag
		request gridnode.SampleRequest
	)
	cmd := &cobra.Command{
		Use:     "check FILE...",
		Short:   "Check pipeline files, and preview their records",
		Example: "  gridnode check pipelines/*.yaml\n  gridnode check orders.yaml --sample 5",
		Args:    takes("FILE..."),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("sample") && (request.Size < 1 || request.Size > maxSample) {
				return usagef("--sample is %d; it must be 1 to %d", request.Size, maxSample)
			}
			if request.Size == 0 && (len(params) > 0 || cmd.Flags().Changed("secrets-dir")) {
				return usagef("--param and --secrets-dir are for --sample")
			}
			request.Params = api.Params(params)
			return a.check(cmd.Context(), args, request)
		},
	}
	cmd.Flags().IntVar(&request.Size, "sample", 0, "read the source and show its first `N` records after the steps, with violations; writes nothing")
	params.declare(cmd)
	secretsFlag(cmd, &request.SecretsDir)
	a.jsonFlag(cmd)
	return cmd
}

func secretsFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "secrets-dir", os.Getenv(config.Variable("secrets-dir")), "a `folder` with a file per secret")
}

func (a *app) check(ctx context.Context, paths []string, request gridnode.SampleRequest) error {
	files, invalid := readPipelines(paths)
	var valid api.List[checked]
	for _, file := range files {
		result := checked{File: file.path, Name: file.Name}
		if request.Size > 0 {
			request.FilesRoot = filepath.Dir(file.path)
			sample, err := gridnode.SamplePipeline(ctx, file.Definition, request)
			if err != nil {
				return err
			}
			result.Sample = &sample
		}
		valid.Items = append(valid.Items, result)
		if !a.json {
			a.describeChecked(file, result.Sample)
		}
	}
	if a.json && invalid == nil {
		a.out.json(valid)
	}
	return invalid
}

func (a *app) describeChecked(file pipelineFile, sample *gridnode.Sample) {
	var targets []string
	for _, target := range file.Targets {
		targets = append(targets, target.Kind)
	}
	a.out.printf("%s: %s (%s: %s → %s)\n", plain(file.path), a.out.paint(green, "ok"), file.Name, file.SourceKind, strings.Join(targets, ", "))
	if sample != nil {
		a.describeSample(sample)
	}
}
