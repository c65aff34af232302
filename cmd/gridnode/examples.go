package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/examples"
)

func (a *app) examplesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "examples [DIR]",
		Short:   "Write the example pipelines into a folder",
		Long:    "Write the example pipelines and their data into DIR, or else into ./examples.\nA file that is already there is kept as it is.",
		Example: "  gridnode examples\n  gridnode run examples/orders.yaml",
		Args:    takes("[DIR]"),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := append(args, "examples")[0]
			done, err := writeExamples(dir)
			if err == nil {
				a.show(done, func() {
					a.out.printf("wrote %s to %s, and kept %s\n", count(len(done.Written), "file"), plain(dir), number(len(done.Kept)))
					a.errOut.printf("Try:\n  gridnode run %s\n", word(filepath.Join(dir, "orders.yaml")))
				})
			}
			return err
		},
	}
	a.jsonFlag(cmd)
	return cmd
}

type writtenExamples struct {
	Written []string `json:"written"`
	Kept    []string `json:"kept"`
}

func writeExamples(dir string) (done writtenExamples, err error) {
	entries, err := examples.Files.ReadDir(".")
	if err = errors.Join(err, os.MkdirAll(dir, 0o777)); err != nil {
		return done, err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		text, err := examples.Files.ReadFile(entry.Name())
		if err != nil {
			return done, err
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, fs.ErrExist) {
			done.Kept = append(done.Kept, path)
			continue
		} else if err != nil {
			return done, err
		}
		_, err = file.Write(text)
		if err = errors.Join(err, file.Close()); err != nil {
			// The next call would keep half a file.
			return done, errors.Join(err, os.Remove(path))
		}
		done.Written = append(done.Written, path)
	}
	return done, nil
}
