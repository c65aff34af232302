package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/api"
)

func (a *app) applyCommand() *cobra.Command {
	return a.remote(&cobra.Command{
		Use:     "apply FILE...",
		Short:   "Store pipelines in the cluster",
		Long:    "Store each file as the newest version of its pipeline. If any file is invalid, none is stored.",
		Example: "  gridnode apply pipelines/*.yaml",
		Args:    takes("FILE..."),
	}, func(ctx context.Context, s session, args []string) error {
		files, err := readPipelines(args)
		if err != nil {
			return err
		}
		pathOf := map[string]string{}
		for _, file := range files {
			if other, ok := pathOf[file.Name]; ok {
				return usagef("%s and %s both define %q", other, file.path, file.Name)
			}
			pathOf[file.Name] = file.path
		}
		var applied api.List[api.Pipeline]
		for _, file := range files {
			stored, err := s.PutPipeline(ctx, file.Name, file.text)
			if err != nil {
				return fmt.Errorf("apply %s: %w", file.path, err)
			}
			applied.Items = append(applied.Items, stored)
			if !a.json {
				a.out.printf("%s is at version %d\n", stored.Name, stored.Version)
			}
		}
		if a.json && len(files) == 1 {
			a.out.json(applied.Items[0])
		} else if a.json {
			a.out.json(applied)
		}
		return nil
	})
}
