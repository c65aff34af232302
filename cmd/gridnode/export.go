package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gridnode/gridnode/api"
)

// exportFormat is the format that --format names, or else a file's extension.
func exportFormat(named, file string) (string, error) {
	format := cmp.Or(named, strings.ToLower(strings.TrimPrefix(filepath.Ext(file), ".")))
	if format == "ndjson" {
		format = "jsonl"
	}
	if api.ExportTypes[format] == "" {
		return "", usagef("%s must end in .csv, .xlsx or .jsonl, or --format must be one of those", word(file))
	}
	return format, nil
}

// export writes a feed's violations to stdout, or to a new file. It replaces
// none: one of that name may hold hours of corrections.
func (a *app) export(ctx context.Context, s session, id, name, format string) error {
	format, err := exportFormat(format, name)
	if err != nil {
		return err
	}
	violations, err := s.ExportViolations(ctx, id, format)
	if err != nil {
		return err
	}
	defer violations.Close()
	if name == "-" {
		_, err := io.Copy(a.out.file, violations)
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, os.ErrExist) {
		return usagef("%s exists, and may hold corrections: remove it, or choose another name", word(name))
	} else if err != nil {
		return err
	}
	_, err = io.Copy(file, violations)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(fmt.Errorf("export the violations: %w", err), os.Remove(name))
	}
	feed, err := s.Feed(ctx, id, 0)
	if err != nil {
		return err
	}
	a.show(feed, func() {
		var total int64
		for _, rule := range feed.Violations {
			total += rule.Count
		}
		if a.out.printf("wrote %s to %s\n", count(total, "violation"), plain(name)); total > 0 {
			a.errOut.printf("Correct them there, and then:\n  gridnode replay %s --file %s%s\n", feed.ID, word(name), s.flag)
		}
	})
	return nil
}
