// Many a SQL Server makes itself a certificate with a negative serial number, and every login uses it.
//go:debug x509negativeserial=1

// Command gridnode runs pipelines, serves a node, and drives a cluster over its
// REST API. Results go to stdout; logs, progress and errors to stderr.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/web"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// errReported ends a command whose result, already printed, says that the work failed.
var errReported = errors.New("the work failed")

// usageError is wrong usage or an invalid definition.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// app is what all commands share.
type app struct {
	out, errOut *screen
	json        bool
	// impatient ends at the second signal, which cuts a graceful exit short.
	impatient context.Context
}

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	interrupted, impatient := watchSignals()
	a := &app{out: newScreen(os.Stdout), errOut: newScreen(os.Stderr), impatient: impatient}
	root := a.rootCommand()
	root.SetArgs(args)
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		parsed = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(interrupted)
	if err != nil && !parsed {
		a.json = slices.Contains(args, "--json") || slices.Contains(args, "--json=true")
		err = usagef("%w\nSee `%s --help`.", err, cmd.CommandPath())
	}
	if err == nil && a.out.err != nil {
		err = fmt.Errorf("write the result: %w", a.out.err)
	}
	return a.report(err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "gridnode",
		Short:         "A data grid that runs pipelines and jobs, and loses none",
		Example:       "  gridnode run orders.yaml\n  gridnode dev\n  gridnode apply orders.yaml && gridnode submit orders --wait",
		Version:       gridnode.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("On this machine:", a.runCommand(), a.checkCommand(), a.serveCommand(), a.devCommand(),
		a.examplesCommand(), a.fakeCommand(), a.schemaCommand())
	group("Pipelines, feeds and jobs:", a.applyCommand(), a.pipelinesCommand(), a.deleteCommand(),
		a.submitCommand(), a.feedsCommand(), a.jobsCommand(),
		a.violationsCommand(), a.replayCommand(), a.retryCommand(), a.cancelCommand(), a.dismissCommand(),
		a.pauseCommand(), a.resumeCommand(), a.watermarkCommand())
	group("Tables:", a.queryCommand())
	group("The cluster:", a.statusCommand(), a.healthCommand(), a.initCommand(), a.drainCommand(), a.stopCommand(), a.recoverCommand(),
		a.backupCommand(), a.restoreCommand())
	root.AddCommand(a.versionCommand(), a.completionCommand())
	addHelp(root)
	a.addCompletions(root)
	return root
}

// addHelp adds cobra's help command, for which an unknown topic would be no error.
func addHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, args []string) error {
		_, _, err := root.Find(args)
		return err
	}
	help.Example = "  gridnode help submit"
}

// report prints an error, and returns the exit code for it.
func (a *app) report(err error) int {
	if err == nil {
		return 0
	}
	if errors.Is(err, errReported) {
		return exitFailed
	}
	problem := *web.ProblemOf(err)
	_, misused := errors.AsType[usageError](err)
	if (misused || errors.Is(err, gridnode.ErrSettings)) && problem.Status == http.StatusInternalServerError {
		problem.Status, problem.Title = http.StatusBadRequest, http.StatusText(http.StatusBadRequest)
	}
	if a.json {
		a.out.json(problem)
	}
	if _, located := errors.AsType[pipeline.Problems](err); located {
		// Editors and terminals make links of lines that begin FILE:LINE:COLUMN.
		a.errOut.printf("%s\n", lines(err.Error()))
	} else {
		a.errOut.printf("%s %s\n", a.errOut.paint(red, "gridnode:"), lines(err.Error()))
	}
	if problem.Status == http.StatusBadRequest || problem.Status == http.StatusUnprocessableEntity {
		return exitUsage
	}
	return exitFailed
}

// watchSignals returns contexts that end at the first and second SIGINT or
// SIGTERM. A third ends the process.
func watchSignals() (first, second context.Context) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	first, endFirst := context.WithCancel(context.Background())
	second, endSecond := context.WithCancel(context.Background())
	go func() {
		<-signals
		endFirst()
		<-signals
		endSecond()
		signal.Stop(signals)
	}()
	return first, second
}
