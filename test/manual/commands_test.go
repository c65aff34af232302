package manual

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/gridnode/gridnode/config"
	"github.com/gridnode/gridnode/test/harness"
)

// commandTree is a command of the real binary, as its help describes it.
type commandTree struct {
	flags    []string
	children map[string]*commandTree
}

var (
	helpFlag    = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[\w-]+)`)
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z]+)  *[A-Z]`)
	variable    = regexp.MustCompile(`\bGRIDNODE_[A-Z_]*[A-Z]\b`)
	sourcePath  = regexp.MustCompile(`^(?:\./)?((?:cmd|deploy|docs|examples|ha|test|web)/[\w./-]*|[\w/]+\.go)$`)
)

// made are the paths that a page names, and that only its commands make.
var made = []string{"examples/out", "examples/.gridnode"}

func readCommands(t *testing.T, path ...string) *commandTree {
	help := harness.MustRun(t, append([]string{"help"}, path...)...)
	tree := &commandTree{children: map[string]*commandTree{}}
	for _, match := range helpFlag.FindAllStringSubmatch(help, -1) {
		tree.flags = append(tree.flags, match[1])
	}
	if strings.Contains(help, " [command]\n") {
		for _, match := range helpCommand.FindAllStringSubmatch(help, -1) {
			if match[1] != "gridnode" {
				tree.children[match[1]] = readCommands(t, append(path, match[1])...)
			}
		}
	}
	return tree
}

func (c *commandTree) anyFlag(match func(string) bool) bool {
	for _, child := range c.children {
		if child.anyFlag(match) {
			return true
		}
	}
	return slices.ContainsFunc(c.flags, match)
}

// checkArguments checks the subcommands and the names of the flags.
func (c *commandTree) checkArguments(args []string) error {
	if len(args) > 0 && len(c.children) > 0 && !strings.HasPrefix(args[0], "-") {
		if child := c.children[args[0]]; child != nil {
			return child.checkArguments(args[1:])
		}
		return fmt.Errorf("there is no command %s", args[0])
	}
	for _, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "--") && !slices.Contains(c.flags, name) {
			return fmt.Errorf("the command has no flag %s", name)
		}
	}
	return nil
}

func parseShell(script string) (*syntax.File, error) {
	return syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(script), "")
}

// callsIn returns the words of each simple command. One with quotes or expansions is empty.
func callsIn(node syntax.Node) (calls [][]string) {
	syntax.Walk(node, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			var words []string
			for _, arg := range call.Args {
				words = append(words, arg.Lit())
			}
			calls = append(calls, words)
		}
		return true
	})
	return calls
}

func (c *commandTree) checkScript(script string) error {
	file, err := parseShell(script)
	if err != nil {
		return err
	}
	faults := []error{c.checkVariables(script)}
	for _, words := range callsIn(file) {
		faults = append(faults, c.checkCall(words))
	}
	return errors.Join(faults...)
}

func (c *commandTree) checkCall(words []string) error {
	var faults []error
	for _, word := range words {
		faults = append(faults, checkPath(word))
	}
	switch at := slices.Index(words, "gridnode"); {
	case at == 0, at > 0 && slices.Contains(words[:at], "exec"):
		faults = append(faults, c.checkArguments(words[at+1:]))
	case words[0] == "make":
		faults = append(faults, checkMake(words[1:]))
	}
	if err := errors.Join(faults...); err != nil {
		return fmt.Errorf("%s: %w", strings.Join(words, " "), err)
	}
	return nil
}

// checkMention checks inline code, as far as it is a command, a flag, a variable or a path.
func (c *commandTree) checkMention(text string) error {
	words := strings.Fields(text)
	first := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	switch {
	case first < 0:
	case slices.Contains([]string{"gridnode", "make", "go", "kubectl", "docker", "sudo"}, words[first]):
		return c.checkScript(text)
	case c.children[words[0]] != nil && strings.Contains(text, " --"):
		return c.checkScript("gridnode " + text)
	case strings.HasPrefix(text, "--") && len(words[0]) > 2:
		if name, _, _ := strings.Cut(words[0], "="); !c.anyFlag(func(flag string) bool { return flag == name }) {
			return fmt.Errorf("no command has the flag %s", name)
		}
	}
	return errors.Join(c.checkVariables(text), checkPath(text))
}

func (c *commandTree) checkVariables(text string) error {
	for _, name := range variable.FindAllString(text, -1) {
		if !strings.HasPrefix(name, "GRIDNODE_SECRET_") && !strings.HasPrefix(name, "GRIDNODE_TEST_") &&
			!c.anyFlag(func(flag string) bool { return config.Variable(flag[2:]) == name }) {
			return fmt.Errorf("%s stands for no flag", name)
		}
	}
	return nil
}

func checkPath(word string) error {
	match := sourcePath.FindStringSubmatch(word)
	if match == nil || slices.ContainsFunc(made, func(path string) bool { return strings.HasPrefix(match[1], path) }) {
		return nil
	}
	_, err := os.Stat(filepath.Join(root, strings.TrimSuffix(match[1], "...")))
	return err
}

func checkMake(args []string) error {
	makefile, err := os.ReadFile(filepath.Join(root, "Makefile"))
	if err != nil {
		return err
	}
	for _, arg := range args {
		if arg != "" && !strings.Contains(arg, "=") && !strings.Contains(string(makefile), "\n"+arg+":") {
			return fmt.Errorf("the Makefile has no target %s", arg)
		}
	}
	return nil
}
