package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode"
)

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  gridnode version --json",
		Args:    cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			build := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{gridnode.Version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			a.show(build, func() { a.out.printf("gridnode %s %s %s\n", build.Version, build.Go, build.Platform) })
		},
	}
	a.jsonFlag(cmd)
	return cmd
}
