package main

import (
	"bufio"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func (a *app) recoverCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Declare the absent nodes dead, and rebuild what lost its majority",
		Long: `Declare every node that is away dead for good, and rebuild the partitions that
lost their majority from their freshest surviving copies. Their last writes may
be lost. If the nodes' disks still exist, start the nodes instead.

On a terminal it asks first.`,
		Example: "  gridnode status   # names the nodes that are waited for\n  gridnode recover",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return a.remote(cmd, func(ctx context.Context, s session, _ []string) error {
		if !yes && term.IsTerminal(int(os.Stdin.Fd())) && !a.confirm(ctx, "The nodes that are away can never rejoin, and acknowledged writes may be lost. Go on?") {
			return errors.New("nothing was changed")
		}
		done, err := s.Recover(ctx)
		if err != nil {
			return err
		}
		a.show(done, func() {
			if len(done.Dead) > 0 {
				a.out.printf("declared dead: %s\n", plain(strings.Join(done.Dead, ", ")))
			}
			if len(done.Rebuilt) > 0 {
				a.out.printf("rebuilt from a survivor, and may have lost their last writes: %s\n", partitionList(done.Rebuilt))
			}
			if len(done.Emptied) > 0 {
				a.out.printf("no copy survived, so they start empty: %s\n", partitionList(done.Emptied))
			}
			if len(done.Rebuilt)+len(done.Emptied) == 0 {
				a.out.printf("no partition had lost its majority\n")
			}
		})
		return nil
	})
}

func (a *app) confirm(ctx context.Context, question string) bool {
	a.errOut.printf("%s [y/N] ", question)
	answers := make(chan string, 1)
	// A read of stdin cannot be cancelled; after Ctrl-C it ends with the process.
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}
