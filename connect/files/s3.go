package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
)

type s3Auth struct {
	AccessKeyID     pipeline.Template `key:"access_key_id" doc:"Without keys, requests are anonymous."`
	SecretAccessKey pipeline.Template `key:"secret_access_key" doc:"The secret that goes with the id."`
	SessionToken    pipeline.Template `key:"session_token" doc:"The token of temporary keys."`
	Region          pipeline.Template `key:"region" doc:"By default, the server is asked."`
	Endpoint        pipeline.Template `key:"endpoint" doc:"The URL of a server other than Amazon's."`
}

// bucket is an S3 bucket. Names are its keys.
type bucket struct {
	minio.Core
	life    context.Context
	name    string
	secrets httpclient.Secrets
	// unfinished holds the ids of the uploads that List found, by key.
	unfinished map[string][]string
}

func (p *Place) openS3(life context.Context, env pipeline.Env, name string) (Store, error) {
	auth, fill := &s3Auth{}, filler{env: env}
	if p.auth != nil {
		auth = p.auth.S3
	}
	options := &minio.Options{
		Creds:  credentials.NewStaticV4(fill.secret(auth.AccessKeyID), fill.secret(auth.SecretAccessKey), fill.secret(auth.SessionToken)),
		Region: fill.text(auth.Region), Transport: p.client.Transport(), MaxRetries: 3,
	}
	endpoint, err := httpclient.CheckURL(cmp.Or(fill.text(auth.Endpoint), "https://s3.amazonaws.com"))
	if fill.err != nil {
		return nil, fill.err
	}
	if err != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("the S3 endpoint must be an http or https URL with no path")
	}
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, fmt.Errorf("s3://%s: %w", name, err)
	}
	options.Secure = endpoint.Scheme == "https"
	client, err := minio.New(endpoint.Host, options)
	if err != nil {
		return nil, errors.New("the S3 endpoint is not valid: " + fill.secrets.Redact(err.Error()))
	}
	return &bucket{Core: minio.Core{Client: client}, life: life, name: name, secrets: fill.secrets}, nil
}

func (b *bucket) Show(key string) string { return "s3://" + b.name + "/" + key }
func (*bucket) Close() error             { return nil }

// passingCodes come with a status that does not show it. A copy or the end of an upload fails with
// 200, and the library takes that for success in the copy of a part, which is then an InvalidPart.
var passingCodes = []string{
	"InternalError", "ServiceUnavailable", "SlowDown", "InvalidPart",
	"RequestTimeout", "IncompleteBody", "BadDigest", "NoSuchUpload", "OperationAborted",
}

func (b *bucket) explain(key string, err error) error {
	if err == nil {
		return nil
	}
	e := &remoteError{message: b.Show(key) + ": " + b.secrets.Excerpt([]byte(err.Error())), passing: !errors.Is(err, httpclient.ErrDenied)}
	if httpclient.Untrusted(err) {
		e.passing, e.message = false, e.message+httpclient.TrustHint
	}
	if reply, ok := errors.AsType[minio.ErrorResponse](err); ok {
		status := reply.StatusCode
		e.passing = status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || slices.Contains(passingCodes, reply.Code)
		switch {
		case reply.Code == "NoSuchKey":
			e.cause = fs.ErrNotExist
		case status == http.StatusPreconditionFailed:
			e.message = b.Show(key) + " changed after the feed began to read it: start a new feed to read it as it is now"
		case status == http.StatusForbidden:
			e.message += " Check `auth.s3` and the bucket's policy"
		}
	}
	return e
}

// versionOfObject drops the milliseconds, which a listing has and a header lacks.
func versionOfObject(info minio.ObjectInfo) Version {
	return Version{Size: info.Size, Modified: info.LastModified.Unix() * 1e9, Tag: strings.Trim(info.ETag, `"`)}
}

func (b *bucket) Stat(ctx context.Context, key string) (Version, error) {
	info, err := b.StatObject(ctx, b.name, key, minio.StatObjectOptions{})
	return versionOfObject(info), b.explain(key, err)
}

func (b *bucket) Find(ctx context.Context, pattern string) ([]Entry, error) {
	return find(ctx, b, pattern, "")
}

func keyPrefix(dir, prefix string) string {
	if dir == "." {
		return prefix
	}
	return dir + "/" + prefix
}

func (b *bucket) children(ctx context.Context, dir, prefix string) (found []child, err error) {
	for info := range b.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: keyPrefix(dir, prefix)}) {
		if info.Err != nil {
			return nil, b.explain(keyPrefix(dir, prefix), info.Err)
		}
		if info.Key != dir+"/" {
			found = append(found, child{base: path.Base(info.Key), folder: strings.HasSuffix(info.Key, "/"), version: new(versionOfObject(info))})
		}
	}
	return found, ctx.Err() // the listing only ends when its context does
}

func (b *bucket) Open(ctx context.Context, key string) (File, error) {
	version, err := b.Stat(ctx, key)
	if err != nil {
		return nil, err
	}
	return &object{version: version, readAhead: readAhead{size: version.Size, fetch: func(p []byte, offset int64) error {
		ctx, cancel := context.WithTimeout(b.life, transferTimeout)
		defer cancel()
		var options minio.GetObjectOptions
		if err := errors.Join(options.SetMatchETag(version.Tag), options.SetRange(offset, offset+int64(len(p))-1)); err != nil {
			return err
		}
		body, _, _, err := b.GetObject(ctx, b.name, key, options)
		if err == nil {
			defer body.Close()
			_, err = io.ReadFull(body, p)
		}
		return b.explain(key, err)
	}}}, nil
}

// object is one version of an object: the server refuses to read any other for it.
type object struct {
	readAhead
	version Version
}

func (o *object) Version() (Version, error) { return o.version, nil }
func (*object) Close() error                { return nil }
