package file

import "github.com/gridnode/gridnode/pipeline"

// SetSizes makes pages of files that are too small to have several.
func SetSizes(s pipeline.Source, chunk, page int) {
	s.(*source).chunkBytes, s.(*source).pageBytes = chunk, page
}
