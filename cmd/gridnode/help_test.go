package main

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var (
	exampleCall = regexp.MustCompile(`(?m)(?:^|\s)gridnode((?: +(?:'[^']*'|"[^"]*"|[^\s&|<>#;]+))*)`)
	exampleWord = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
)

func newRoot() *cobra.Command { return new(app).rootCommand() }

func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, allCommands(sub)...)
	}
	return all
}

// parse does all that comes before a command runs, and returns its path.
func parse(args []string) (string, error) {
	cmd, rest, err := newRoot().Find(args)
	if err != nil {
		return "", err
	}
	err = cmd.ParseFlags(rest)
	return cmd.CommandPath(), errors.Join(err, cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range allCommands(newRoot()) {
		shown := false
		for _, call := range exampleCall.FindAllStringSubmatch(strings.ReplaceAll(cmd.Example, "\\\n", " "), -1) {
			path, err := parse(exampleWord.FindAllString(call[1], -1))
			if err != nil {
				t.Errorf("the help of %s has `gridnode%s`: %v", cmd.CommandPath(), call[1], err)
			}
			shown = shown || strings.HasPrefix(path, cmd.CommandPath())
		}
		if !shown || cmd.Short == "" {
			t.Errorf("%s needs a summary, and an example of itself", cmd.CommandPath())
		}
	}
}

func TestEveryCommandTakesJSON(t *testing.T) {
	for _, cmd := range allCommands(newRoot()) {
		if !cmd.HasSubCommands() && cmd.Name() != "completion" && cmd.Name() != "help" && cmd.Flags().Lookup("json") == nil {
			t.Errorf("%s has no --json", cmd.CommandPath())
		}
	}
}

func TestEveryCommandIsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range newRoot().Commands() {
		name := cmd.Name()
		if !slices.ContainsFunc([]string{"\n## " + name + "\n", "`" + name + "`", "`" + name + " "}, func(form string) bool {
			return strings.Contains(string(page), form)
		}) {
			t.Errorf("docs/cli.md has no section or row for %s", name)
		}
	}
}
