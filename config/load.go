package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/spf13/pflag"
)

const fileFlag = "config"

// Variable returns the name of the environment variable that stands for a flag.
func Variable(flag string) string {
	return "GRIDNODE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Load fills in the settings whose flags were not given, from the environment
// and then from the --config file, and checks the result. The flag set is the
// one given to Flags, parsed; flags of the caller's own in it are left alone.
func (s *Settings) Load(flags *pflag.FlagSet) error {
	// The file is parsed into these as well, so that a bad value in it is
	// refused even while a flag hides it.
	declared := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(Settings).Flags(declared)

	var errs []error
	declared.VisitAll(func(f *pflag.Flag) {
		if text := os.Getenv(Variable(f.Name)); text != "" && !flags.Changed(f.Name) {
			if err := set(flags, f.Name, text); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", Variable(f.Name), err))
			}
		}
	})
	if path := flags.Lookup(fileFlag).Value.String(); path != "" {
		errs = append(errs, loadFile(path, flags, declared))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if err := s.readCredentialFiles(flags); err != nil {
		return err
	}
	return s.Check()
}

var expected = map[string]string{
	"int":      "it must be a whole number",
	"float64":  "it must be a number",
	"bool":     "it must be true or false",
	"duration": "it must be a duration such as 30s or 2h",
}

func set(flags *pflag.FlagSet, name string, texts ...string) error {
	f := flags.Lookup(name)
	for _, text := range texts {
		if err := f.Value.Set(text); err != nil {
			if plain, ok := expected[f.Value.Type()]; ok {
				err = errors.New(plain)
			}
			return fmt.Errorf("%s is %q; %w", name, text, err)
		}
		f.Changed = true
	}
	return nil
}

func loadFile(path string, flags, declared *pflag.FlagSet) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("read the settings: %w", err)
	}
	file, err := parser.ParseBytes(bytes.TrimPrefix(text, []byte("\ufeff")), 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		at := syntax.GetToken().Position
		return fmt.Errorf("%s:%d:%d: %s", path, at.Line, at.Column, syntax.GetMessage())
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	var errs []error
	refuse := func(node ast.Node, err error) {
		at := node.GetToken().Position
		errs = append(errs, fmt.Errorf("%s:%d:%d: %w", path, at.Line, at.Column, err))
	}
	for _, doc := range file.Docs {
		switch body := doc.Body.(type) {
		case nil:
		case *ast.MappingNode:
			for _, pair := range body.Values {
				if err := loadKey(pair, flags, declared); err != nil {
					refuse(pair.Key, err)
				}
			}
		default:
			refuse(body, errors.New("expected settings, such as `data-dir: /var/lib/gridnode`"))
		}
	}
	return errors.Join(errs...)
}

func loadKey(pair *ast.MappingValueNode, flags, declared *pflag.FlagSet) error {
	key := pair.Key.GetToken().Value
	name := strings.ReplaceAll(key, "_", "-")
	f := declared.Lookup(name)
	if f == nil || name == fileFlag {
		return fmt.Errorf("unknown setting %q; %s", key, hint(name, declared))
	}
	if f.Changed {
		return fmt.Errorf("%s is set twice", name)
	}
	nodes := []ast.Node{pair.Value}
	if sequence, ok := pair.Value.(*ast.SequenceNode); ok && (f.Value.Type() == "list" || f.Value.Type() == "secret") {
		nodes = sequence.Values
	}
	var texts []string
	for _, node := range nodes {
		switch node.(type) {
		case *ast.NullNode:
		case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
			// The text as typed, so that `name: 007` keeps its zeros.
			texts = append(texts, node.GetToken().Value)
		default:
			return fmt.Errorf("%s takes a plain value", name)
		}
	}
	if err := set(declared, name, texts...); err != nil || flags.Changed(name) {
		return err
	}
	return set(flags, name, texts...)
}

func hint(name string, declared *pflag.FlagSet) string {
	advice, best := "`gridnode serve --help` lists them", len(name)/3+2
	declared.VisitAll(func(f *pflag.Flag) {
		if distance := levenshtein.ComputeDistance(name, f.Name); distance < best && f.Name != fileFlag {
			advice, best = fmt.Sprintf("did you mean %q?", f.Name), distance
		}
	})
	return advice
}
