package file

import "github.com/gridnode/gridnode/pipeline"

// SetSizes makes pages of files that are too small to have several.
func SetSizes(s pipeline.Source, chunk, page int) {
	s.(*source).chunkBytes, s.(*source).pageBytes = chunk, page
}

// ForgetBookmarks leaves a node as if it had restarted, for the feed whose reader this is.
func ForgetBookmarks(r pipeline.Reader) {
	for found := true; found; {
		_, found = bookmarks.Take(r.(*reader).key)
	}
}
