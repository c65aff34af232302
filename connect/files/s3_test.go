package files_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/connect/httpclient"
)

// The real servers of the other tests take uneven parts, and never fail as Amazon's does.
func TestAnUploadHasEvenPartsAndIsRetriedAfterAnErrorWithStatus200(t *testing.T) {
	sizes := make(chan int64, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		switch {
		case r.URL.Query().Has("uploads"):
			fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
		case r.Method == http.MethodPut:
			sizes <- size
		case r.Method == http.MethodPost:
			fmt.Fprint(w, "<Error><Code>InternalError</Code><Message>try again</Message></Error>")
		}
	}))
	defer server.Close()
	for name, value := range map[string]string{"AWS_ENDPOINT_URL_S3": server.URL, "AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": ""} {
		t.Setenv(name, value)
	}
	client := httpclient.New(nil)
	defer client.Close()
	store, key, err := files.OpenS3(t.Context(), client, "s3://bucket/out.csv")
	must(t, err)

	_, err = store.Create(t.Context(), key, "", text(strings.Repeat("x", 32<<20+5)))
	if !files.Passing(err) || !strings.Contains(err.Error(), "try again") {
		t.Errorf("the error is %v, which would not be retried", err)
	}
	var got []int64
	for len(sizes) > 0 {
		got = append(got, <-sizes)
	}
	if !slices.Equal(got, []int64{16 << 20, 16 << 20, 5}) {
		t.Errorf("the parts have %v bytes", got)
	}
}
