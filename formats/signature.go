package formats

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// signatures begin files that often arrive under the name of a text file.
var signatures = map[string]string{
	"\x1F\x8B":         "compressed with gzip: add .gz to its name or to `format`",
	"\x28\xB5\x2F\xFD": "compressed with zstd: add .zst to its name or to `format`",
	"PK\x03\x04":       "a zip archive: unpack it or, if it is a workbook, set `format: xlsx`",
	"\xD0\xCF\x11\xE0": "a workbook that has a password or is in the older xls format: save it as plain xlsx",
	"PAR1\x15":         "Parquet: set `format: parquet`",
}

// checkIsText refuses such a file, whose bytes would otherwise be put down to its encoding.
func checkIsText(r *bufio.Reader) error {
	start, err := r.Peek(8)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for signature, kind := range signatures {
		if bytes.HasPrefix(start, []byte(signature)) {
			return errorAt(0, "the file is not text, but "+kind)
		}
	}
	return nil
}
