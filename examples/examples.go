// Package examples holds the example pipelines, so that the binary can write
// them out where there is no checkout.
package examples

import "embed"

// Files are the pipelines, their data and the page that lists them.
//
//go:embed *.yaml *.csv README.md
var Files embed.FS
