// Package file is the target that writes a feed's records to one file: local, in S3 or over SFTP.
//
// It promises that the file appears whole or not at all, with no record twice, after a crash at any
// point, and that a former owner who wakes from a pause can neither change nor replace it.
package file

import (
	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
)

// Connector declares the target. Its connections keep to the client's deny list.
func Connector(client *httpclient.Client) pipeline.Connector {
	return pipeline.DeclareTarget("file", "Writes a CSV, TSV, JSON, JSON Lines, xlsx or Parquet file, which appears when the feed has succeeded.",
		func(c *config, at pipeline.At) (pipeline.Target, error) { return c.build(client, at) })
}

type config struct {
	Path   pipeline.Template `key:"path" required:"true" doc:"The file to write: local, s3:// or sftp://. Its folders are created, and a file that is there is replaced."`
	Auth   *files.Auth       `key:"auth" doc:"s3 or sftp, as the path is."`
	Format string            `key:"format" doc:"csv, tsv, json, jsonl, xlsx or parquet; the first four also with .gz or .zst. By default, the extension says."`

	AllowEmpty bool `key:"allow_empty" doc:"Lets a feed with no records replace a file that has some."`
}

func (c *config) build(client *httpclient.Client, at pipeline.At) (pipeline.Target, error) {
	place, err := files.NewPlace(client, c.Path, c.Auth, at)
	if err != nil {
		return nil, err
	}
	if place.Kind == files.KindHTTP {
		return nil, at.Key("path").Errorf("a file cannot be written to a URL; the http target sends records to one")
	}
	format, err := formats.Choose(c.Format, c.Path.String())
	if err != nil {
		return nil, at.Key("path").Errorf("%v", err)
	}
	if format.Writer == nil {
		return nil, at.Key("path").Errorf("%s is only read, not written", format.Name)
	}
	return &target{Writer: format.Writer, format: format, place: place, path: c.Path, allowEmpty: c.AllowEmpty, position: at.Errorf("").Error()}, nil
}
