package main

import (
	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/config"
)

func (a *app) serveCommand() *cobra.Command {
	var settings config.Settings
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: `Run a node. An empty one founds a cluster, unless it is given --join.

Every flag is also a variable (--data-dir is GRIDNODE_DATA_DIR) and a key of the
--config file. The flag beats the variable, which beats the file.

On SIGTERM or Ctrl-C the node hands its work over and exits 0. A second signal
stops it at once.`,
		Example: `  gridnode serve --name n1 --data-dir data/n1
  gridnode serve --name n2 --data-dir data/n2 --join 127.0.0.1:7946 \
    --http 127.0.0.1:8421 --gossip 127.0.0.1:7956 --peer 127.0.0.1:7957`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := settings.Load(cmd.Flags()); err != nil {
				return usageError{err}
			}
			node, err := gridnode.Open(settings)
			if err != nil {
				return err
			}
			if err := node.Start(); err != nil {
				return err
			}
			if at := node.Addresses(); a.json {
				a.out.json(map[string]string{"http": at.HTTP, "gossip": at.Gossip, "peer": at.Peer})
			}
			go returnSpareMemory(node.Done())
			select {
			case <-cmd.Context().Done():
			case <-node.Done():
			}
			return node.Shutdown(a.impatient)
		},
	}
	settings.Flags(cmd.Flags())
	cmd.Flags().BoolVar(&a.json, "json", false, "print the addresses once the node listens, and a failure as a problem document")
	return cmd
}
