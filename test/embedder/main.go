// Command embedder is a program that embeds a node, as a user's would. It takes
// the arguments of `gridnode serve`, and adds the job kinds that tests and
// benchmarks need to run inside a node's process.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/config"
)

func main() {
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	var settings config.Settings
	settings.Flags(pflag.CommandLine)
	pflag.Parse()
	if err := settings.Load(pflag.CommandLine); err != nil {
		return err
	}
	node, err := gridnode.Open(settings)
	if err != nil {
		return err
	}
	node.Handle("clock", func(context.Context, *gridnode.Attempt) (any, error) {
		return time.Now(), nil
	})
	node.Handle("nap", func(ctx context.Context, _ *gridnode.Attempt) (any, error) {
		select {
		case <-time.After(300 * time.Millisecond):
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
	node.Handle("exit", func(context.Context, *gridnode.Attempt) (any, error) {
		log.Print("the exit handler ends this process")
		os.Exit(1)
		return nil, nil
	})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return node.Run(ctx)
}
