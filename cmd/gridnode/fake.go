package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/cmd/gridnode/fakeapi"
)

func (a *app) fakeCommand() *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:     "fake",
		Short:   "Serve the made-up APIs that the examples read, on loopback",
		Example: "  gridnode fake &\n  gridnode run examples/graphql.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
			if err != nil {
				return fmt.Errorf("%w; choose another --port, and give the examples --param api=URL", err)
			}
			server := &http.Server{Handler: fakeapi.Handler(), ReadHeaderTimeout: 10 * time.Second}
			defer context.AfterFunc(cmd.Context(), func() { _ = server.Close() })()
			url := "http://" + listener.Addr().String()
			a.show(map[string]string{"url": url}, func() { a.out.printf("Serving /stripe, /github and /graphql at %s until Ctrl-C.\n", url) })
			if err := server.Serve(listener); cmd.Context().Err() == nil {
				return err
			}
			return nil
		},
	}
	cmd.Flags().Uint16Var(&port, "port", 8419, "the `port` on 127.0.0.1; 0 picks a free one")
	a.jsonFlag(cmd)
	return cmd
}
