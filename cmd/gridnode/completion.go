package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/pipeline"
)

const (
	// completionPatience is how long a key press may wait for a node.
	completionPatience = 3 * time.Second
	offeredIDs         = 50
	offeredNames       = 1000
)

func (a *app) completionCommand() *cobra.Command {
	shells := []string{"bash", "zsh", "fish", "powershell"}
	return &cobra.Command{
		Use:       "completion SHELL",
		Short:     "Print the completion script for bash, zsh, fish or powershell",
		Long:      "Print a script that completes commands, flags and their values. It asks the node\nfor the names of pipelines, their params, and the ids of feeds and jobs.",
		Example:   "  gridnode completion bash > ~/.local/share/bash-completion/completions/gridnode\n  gridnode completion zsh > \"${fpath[1]}/_gridnode\"\n  gridnode completion fish > ~/.config/fish/completions/gridnode.fish",
		Args:      takes("SHELL"),
		ValidArgs: shells,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root := cmd.Root(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(a.out.file, true)
			case "zsh":
				return root.GenZshCompletion(a.out.file)
			case "fish":
				return root.GenFishCompletion(a.out.file, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(a.out.file)
			}
			return usagef("there is no completion for %s; there is for %s", word(args[0]), strings.Join(shells, ", "))
		},
	}
}

// addCompletions goes by what the usage of each command and flag calls its value.
func (a *app) addCompletions(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		a.addCompletions(sub)
	}
	if !cmd.HasSubCommands() && cmd.ValidArgs == nil && cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = a.argumentCompletion(cmd)
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		// It fails only for a flag that has a completion of its own.
		_ = cmd.RegisterFlagCompletionFunc(f.Name, a.flagCompletion(f))
	})
}

var (
	anyFile      = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	anyFolder    = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	anyYAML      = cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
	flagsOfWords = map[string][]string{
		"state":     {api.Queued, api.Running, api.Succeeded, api.Failed, api.Cancelled},
		"format":    slices.Sorted(maps.Keys(api.ExportTypes)),
		"kind":      {"http", "noop"},
		"log-level": {"debug", "info", "warn", "error"},
		"replicas":  {"auto", "1", "3", "5"},
	}
)

func (a *app) argumentCompletion(cmd *cobra.Command) cobra.CompletionFunc {
	usage := strings.Trim(append(strings.Fields(cmd.Use), "")[1], "[]")
	var first cobra.CompletionFunc
	switch usage {
	case "FILE...":
		return anyYAML
	case "FILE":
		first = anyYAML
	case "DIR":
		first = anyFolder
	case "NAME":
		first = a.fromNode(pipelineNames)
	case "ID":
		first = a.fromNode(idsFor(cmd.Name()))
	case "", "SQL", "--all":
		return cobra.NoFileCompletions
	default:
		first = anyFile
	}
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return first(cmd, args, typed)
	}
}

func (a *app) flagCompletion(f *pflag.Flag) cobra.CompletionFunc {
	switch value, _ := pflag.UnquoteUsage(f); {
	case flagsOfWords[f.Name] != nil:
		return cobra.FixedCompletions(flagsOfWords[f.Name], cobra.ShellCompDirectiveNoFileComp)
	case f.Name == "param":
		return a.completeParam
	case f.Name == "parent":
		return a.fromNode(idsFor("feeds"))
	case f.Name == "pipeline" && value == "name":
		return a.fromNode(pipelineNames)
	case value == "folder":
		return anyFolder
	case value == "file" || value == "export":
		return anyFile
	}
	return cobra.NoFileCompletions
}

type offer func(context.Context, session) ([]cobra.Completion, error)

// fromNode asks the node that the flags typed so far name. If it cannot, nothing is offered.
func (a *app) fromNode(list offer) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (found []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
		defer cancel()
		asking := a.anywhere(&cobra.Command{}, func(ctx context.Context, s session, _ []string) (err error) {
			found, err = list(ctx, s)
			return err
		})
		asking.SetContext(ctx)
		cmd.Flags().Visit(func(f *pflag.Flag) {
			_ = asking.Flags().Set(f.Name, f.Value.String()) // It has only those that name a node.
		})
		if err := asking.RunE(asking, nil); err != nil {
			cobra.CompDebugln(err.Error(), false)
		}
		found = slices.DeleteFunc(found, func(c string) bool { return !strings.HasPrefix(c, typed) })
		return found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func pipelineNames(ctx context.Context, s session) (names []cobra.Completion, err error) {
	pipelines, err := s.Pipelines(ctx, client.Page{Limit: offeredNames})
	for _, p := range pipelines.Items {
		names = append(names, p.Name)
	}
	return names, err
}

// idsFor offers the newest feeds and jobs that a command can work on.
func idsFor(command string) offer {
	states := map[string][]string{"retry": {api.Failed}, "cancel": {api.Running, api.Queued, api.Failed}}[command]
	feeds, jobs := command != "jobs", command == "jobs" || states != nil
	if states == nil {
		states = []string{""}
	}
	return func(ctx context.Context, s session) (ids []cobra.Completion, err error) {
		page := client.Page{Limit: offeredIDs}
		for _, state := range states {
			if feeds {
				list, err := s.Feeds(ctx, client.FeedFilter{State: state, Page: page})
				if err != nil {
					return ids, err
				}
				for _, f := range list.Items {
					ids = append(ids, cobra.CompletionWithDesc(f.ID, plain(f.Pipeline)+", "+f.State+", "+ago(f.CreatedAt)))
				}
			}
			if jobs {
				list, err := s.Jobs(ctx, client.JobFilter{State: state, Page: page})
				if err != nil {
					return ids, err
				}
				for _, j := range list.Items {
					ids = append(ids, cobra.CompletionWithDesc(j.ID, plain(j.Kind)+" job, "+j.State+", "+ago(j.CreatedAt)))
				}
			}
		}
		return ids, nil
	}
}

// completeParam offers the params of the file or stored pipeline that the command names.
func (a *app) completeParam(cmd *cobra.Command, args []string, typed string) (found []string, _ cobra.ShellCompDirective) {
	switch {
	case len(args) == 0:
	case strings.Contains(cmd.Use, "FILE"):
		file, _ := readPipeline(args[0]) // An invalid one has no definition.
		found = paramNames(file.Definition)
	default:
		found, _ = a.fromNode(func(ctx context.Context, s session) ([]cobra.Completion, error) {
			stored, err := s.Pipeline(ctx, args[0])
			if err != nil {
				return nil, err
			}
			definition, err := gridnode.ParsePipeline(stored.Name, []byte(stored.Definition))
			return paramNames(definition), err
		})(cmd, args, typed)
	}
	return found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func paramNames(definition *pipeline.Definition) (names []cobra.Completion) {
	if definition != nil {
		for _, p := range definition.Params {
			names = append(names, cobra.CompletionWithDesc(p.Name+"=", plain(p.Description)))
		}
	}
	return names
}
