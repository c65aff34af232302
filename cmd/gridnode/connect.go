package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/config"
)

// oneOffGrace is short because someone has pressed Ctrl-C, and a page that is
// cut off is only read again.
const oneOffGrace = 3 * time.Second

// session is a command's way to a node.
type session struct {
	*client.Client
	// flag, added to a suggested command, makes it reach the same node.
	flag string
	// local is set if the node lives only as long as the command.
	local bool
}

type action func(ctx context.Context, s session, args []string) error

func (a *app) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.json, "json", false, "print the REST object, on failure too")
}

// remote makes cmd call the node at --url.
func (a *app) remote(cmd *cobra.Command, act action) *cobra.Command {
	a.jsonFlag(cmd)
	address := cmd.Flags().String("url", cmp.Or(os.Getenv(config.Variable("url")), client.DefaultURL), "the `URL` of a node's API; also $GRIDNODE_URL")
	var access access
	access.declare(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		base := *address
		if !strings.Contains(base, "://") {
			base = "http://" + base
		}
		if u, err := url.Parse(base); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return usagef("--url is %q; it must be like %s", *address, client.DefaultURL)
		}
		options, err := access.options()
		if err != nil {
			return usageError{err}
		}
		s := session{Client: client.New(base, options...)}
		defer s.Close()
		if cmd.Flags().Changed("url") {
			s.flag = " --url " + word(*address)
		}
		s.flag += access.suggestion()
		err = act(cmd.Context(), s, args)
		if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
			return fmt.Errorf("%w\nNo node answers there: start one with `gridnode serve` or `gridnode dev`, or name another with --url", err)
		}
		return adviseOnAccess(err)
	}
	return cmd
}

// anywhere makes cmd call the node at --url, or open what `run` left in --data-dir.
func (a *app) anywhere(cmd *cobra.Command, act action) *cobra.Command {
	overURL := a.remote(cmd, act).RunE
	dir := cmd.Flags().String("data-dir", "", "work on the `folder` that run left, in place of a node's API")
	cmd.MarkFlagsMutuallyExclusive("url", "data-dir")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("data-dir") {
			return overURL(cmd, args)
		}
		// Opening a wrong path would found an empty grid there, and show nothing amiss.
		if !gridnode.IsDataDir(*dir) {
			return usagef("--data-dir: %s is not a folder that `gridnode run` left; by default that is .gridnode, beside the pipeline file", *dir)
		}
		return a.withOneOff(config.Local(*dir), func(_ *gridnode.Node, s session) error { return act(cmd.Context(), s, args) })
	}
	return cmd
}

// withOneOff runs work on an embedded node that opens no port.
func (a *app) withOneOff(settings config.Settings, work func(*gridnode.Node, session) error) error {
	settings.Name, settings.Grace, settings.LogLevel = "local", oneOffGrace, slog.LevelError
	node, err := gridnode.Open(settings, gridnode.OneOff())
	if err != nil {
		return err
	}
	if err := node.Start(); err != nil {
		return err
	}
	err = work(node, session{Client: node.Client(), flag: " --data-dir " + word(settings.DataDir), local: true})
	// A node that failed is the cause of whatever the work then ran into.
	return cmp.Or(node.Shutdown(a.impatient), err)
}

// show prints a result: as it is under --json, else by the function.
func (a *app) show(result any, describe func()) {
	if a.json {
		a.out.json(result)
	} else {
		describe()
	}
}
