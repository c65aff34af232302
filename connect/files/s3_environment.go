package files

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
)

// OpenS3 returns the store of an s3:// URL and the object's name in it. The keys
// and the server come from the environment variables of Amazon's own tools.
func OpenS3(life context.Context, client *httpclient.Client, url string) (Writable, string, error) {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(url, "s3://"), "/")
	if key == "" || strings.HasSuffix(key, "/") {
		return nil, "", errors.New("the URL must name an object, as in s3://bucket/folder/name")
	}
	var faults error
	first := func(variables ...string) pipeline.Template {
		var value string
		for _, name := range variables {
			value = cmp.Or(value, os.Getenv(name))
		}
		t, err := pipeline.ParseTemplate(strings.ReplaceAll(value, "${", "$${"))
		faults = errors.Join(faults, err)
		return t
	}
	place := Place{Kind: KindS3, client: client, auth: &Auth{S3: &s3Auth{
		AccessKeyID: first("AWS_ACCESS_KEY_ID"), SecretAccessKey: first("AWS_SECRET_ACCESS_KEY"), SessionToken: first("AWS_SESSION_TOKEN"),
		Region: first("AWS_REGION", "AWS_DEFAULT_REGION"), Endpoint: first("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
	}}}
	if faults != nil {
		return nil, "", faults
	}
	store, err := place.openS3(life, pipeline.Env{}, bucket)
	if err != nil {
		return nil, "", err
	}
	return store.(Writable), key, nil
}
