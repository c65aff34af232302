package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/config"
)

const maxDevNodes = 128

func (a *app) devCommand() *cobra.Command {
	var nodes int
	settings := config.Default()
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a throw-away cluster of real processes on this machine",
		Long: `Run a cluster of real processes on this machine, until Ctrl-C. Its data is then
deleted; the files that pipelines wrote are kept.`,
		Example: "  gridnode dev --files-root examples --pipelines examples\n  gridnode dev --nodes 5",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if nodes < 1 || nodes > maxDevNodes {
				return usagef("--nodes is %d; it must be 1 to %d", nodes, maxDevNodes)
			}
			if settings.HTTP == "" {
				return usagef("--http is empty")
			}
			if host, _, err := net.SplitHostPort(settings.HTTP); err == nil && !config.IsLoopback(host) {
				return usagef("--http is %q; dev asks for no token, so it listens only on loopback: use `gridnode serve` for more", settings.HTTP)
			}
			if err := settings.Check(); err != nil {
				return usageError{err}
			}
			return a.dev(cmd.Context(), nodes, settings)
		},
	}
	cmd.Flags().IntVar(&nodes, "nodes", 3, "how many nodes to run")
	cmd.Flags().StringVar(&settings.HTTP, "http", settings.HTTP, "`address` of the first node's API; the others take the next ports. Port 0 picks free ones")
	cmd.Flags().StringVar(&settings.FilesRoot, "files-root", settings.FilesRoot, "the only `folder` that pipelines may read and write")
	cmd.Flags().StringVar(&settings.Pipelines, "pipelines", "", "a `folder` of pipeline files to apply at start")
	secretsFlag(cmd, &settings.SecretsDir)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) dev(ctx context.Context, size int, settings config.Settings) (err error) {
	dir, err := os.MkdirTemp("", "gridnode-dev-")
	if err != nil {
		return err
	}
	var nodes []*devNode
	exits := make(chan *devNode, size)
	defer func() {
		for _, node := range nodes {
			node.kill()
		}
		if ctx.Err() != nil {
			err = nil // Ctrl-C is the way to stop, at any moment.
		}
		err = errors.Join(err, os.RemoveAll(dir))
	}()

	host, portText, _ := net.SplitHostPort(settings.HTTP) // Check has parsed it.
	port, _ := strconv.Atoi(portText)
	for i := range size {
		name := fmt.Sprint("n", i+1)
		args := []string{"--name", name, "--data-dir", filepath.Join(dir, name), "--http", net.JoinHostPort(host, strconv.Itoa(port)),
			"--files-root", settings.FilesRoot, "--secrets-dir", settings.SecretsDir}
		if i == 0 {
			args = append(args, "--pipelines", settings.Pipelines)
		} else {
			args = append(args, "--join", nodes[0].Gossip)
		}
		node, err := startDevNode(ctx, name, args, exits)
		if err != nil {
			return err
		}
		nodes = append(nodes, node)
		if port != 0 {
			port++
		}
	}
	if err := awaitSettled(ctx, nodes, exits); err != nil {
		return err
	}
	a.show(listNodes(nodes), func() { a.introduce(nodes, settings.FilesRoot) })

	for range nodes {
		select {
		case <-ctx.Done():
			return nil
		case node := <-exits:
			a.errOut.printf("%s has stopped (%s)\n", node.name, node.process.ProcessState)
		}
	}
	return nil
}

func awaitSettled(ctx context.Context, nodes []*devNode, exits <-chan *devNode) error {
	first := client.New("http://" + nodes[0].HTTP)
	defer first.Close()
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	for {
		cluster, err := first.Cluster(ctx)
		if err == nil && cluster.Settled && len(cluster.Nodes) == len(nodes) && first.Ready(ctx) == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case node := <-exits:
			return node.failure()
		case <-tick.C:
		}
	}
}

func listNodes(nodes []*devNode) (list api.List[map[string]any]) {
	for _, node := range nodes {
		list.Items = append(list.Items, map[string]any{"name": node.name, "url": "http://" + node.HTTP, "pid": node.process.Process.Pid})
	}
	return list
}

func (a *app) introduce(nodes []*devNode, filesRoot string) {
	var rows [][]string
	for _, node := range nodes {
		rows = append(rows, []string{node.name, "http://" + node.HTTP, strconv.Itoa(node.process.Process.Pid)})
	}
	a.out.printf("A cluster of %s is ready, with its files root at %s\n\n", count(len(nodes), "node"), plain(filesRoot))
	a.out.table("  ", []string{"NODE", "URL", "PID"}, rows)
	flag := ""
	if url := rows[0][1]; url != client.DefaultURL {
		flag = " --url " + url
	}
	a.out.printf("\nIn another terminal:\n  gridnode status%s\n  gridnode apply FILE%[1]s\n  gridnode submit NAME --wait%[1]s\n", flag)
	if len(nodes) >= 3 {
		a.out.printf("  kill -9 %s  %s\n", rows[len(rows)-1][2], a.out.paint(faint, "# the others take over"))
	}
	a.out.printf("\nCtrl-C stops the cluster and deletes its data.\n")
}
