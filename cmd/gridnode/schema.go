package main

import (
	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode"
)

func (a *app) schemaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of pipeline files, for editors",
		Long: `Print the JSON Schema of pipeline files. An editor with a YAML language server
then completes, explains and checks the keys of a file that begins:

  # yaml-language-server: $schema=pipeline.schema.json`,
		Example: "  gridnode schema > pipeline.schema.json",
		Args:    cobra.NoArgs,
		Run:     func(*cobra.Command, []string) { a.out.printf("%s", gridnode.PipelineSchema()) },
	}
	a.jsonFlag(cmd)
	return cmd
}
