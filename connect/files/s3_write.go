package files

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"io"
	"path"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	// Parts grow by partBytes after every partsOfASize, so that S3's 10,000 parts hold over 1.5 TiB.
	partBytes, partsOfASize = 16 << 20, 500
	// largestCopy is the most that S3 copies in one request.
	largestCopy = 5 << 30
)

func (b *bucket) Create(ctx context.Context, key, _ string, content func(io.Writer) error) (int64, error) {
	u := &upload{bucket: b, ctx: ctx, key: key}
	err := content(u)
	if err == nil {
		err = b.explain(key, u.finish())
	}
	if err != nil && u.id != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = b.AbortMultipartUpload(ctx, b.name, key, u.id) // List finds it if this fails
	}
	return u.size, err
}

// upload sends an object in one request, or in parts once it has outgrown the first.
type upload struct {
	*bucket
	ctx     context.Context
	key, id string
	held    bytes.Buffer
	parts   []minio.CompletePart
	size    int64
}

// Write cuts parts to the byte, since Cloudflare R2 refuses uneven ones.
func (u *upload) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		room := partBytes*(1+len(u.parts)/partsOfASize) - u.held.Len()
		taken, _ := u.held.Write(p[n:min(len(p), n+room)])
		if n, u.size = n+taken, u.size+int64(taken); taken == room {
			err = u.explain(u.key, u.sendPart())
		}
	}
	return n, err
}

func (u *upload) checksum() string {
	sum := md5.Sum(u.held.Bytes())
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (u *upload) sendPart() (err error) {
	ctx, cancel := context.WithTimeout(u.ctx, transferTimeout)
	defer cancel()
	if u.id == "" {
		if u.id, err = u.NewMultipartUpload(ctx, u.name, u.key, minio.PutObjectOptions{}); err != nil {
			return err
		}
	}
	part, err := u.PutObjectPart(ctx, u.name, u.key, u.id, len(u.parts)+1, bytes.NewReader(u.held.Bytes()), int64(u.held.Len()),
		minio.PutObjectPartOptions{Md5Base64: u.checksum(), DisableContentSha256: true})
	u.parts = append(u.parts, minio.CompletePart{PartNumber: part.PartNumber, ETag: part.ETag})
	u.held.Reset()
	return err
}

func (u *upload) finish() (err error) {
	ctx, cancel := context.WithTimeout(u.ctx, transferTimeout)
	defer cancel()
	if u.id == "" {
		_, err = u.PutObject(ctx, u.name, u.key, bytes.NewReader(u.held.Bytes()), u.size, u.checksum(), "", minio.PutObjectOptions{DisableContentSha256: true})
		return err
	}
	if u.held.Len() > 0 {
		err = u.sendPart()
	}
	if err == nil {
		_, err = u.CompleteMultipartUpload(ctx, u.name, u.key, u.id, u.parts, minio.PutObjectOptions{})
	}
	return err
}

// Rename copies on the server, where the copy appears whole, and then removes the original.
func (b *bucket) Rename(ctx context.Context, from, to string) error {
	version, err := b.Stat(ctx, from)
	if err != nil {
		return err
	}
	source, destination := minio.CopySrcOptions{Bucket: b.name, Object: from}, minio.CopyDestOptions{Bucket: b.name, Object: to}
	if version.Size <= largestCopy {
		_, err = b.Client.CopyObject(ctx, destination, source)
	} else if err = b.RemoveIncompleteUpload(ctx, b.name, to); err == nil { // a copy in parts that a crash cut off
		_, err = b.ComposeObject(ctx, destination, source)
	}
	if err != nil {
		return b.explain(to, err)
	}
	return b.Remove(ctx, from)
}

// List includes uploads that were never finished.
func (b *bucket) List(ctx context.Context, dir, prefix string) ([]string, error) {
	names, err := basesOf(b.children(ctx, dir, prefix))
	if err != nil {
		return nil, err
	}
	b.unfinished = map[string][]string{}
	for page := (minio.ListMultipartUploadsResult{IsTruncated: true}); page.IsTruncated; {
		if page, err = b.ListMultipartUploads(ctx, b.name, keyPrefix(dir, prefix), page.NextKeyMarker, page.NextUploadIDMarker, "", 1000); err != nil {
			return nil, b.explain(keyPrefix(dir, prefix), err)
		}
		for _, upload := range page.Uploads {
			names, b.unfinished[upload.Key] = append(names, path.Base(upload.Key)), append(b.unfinished[upload.Key], upload.UploadID)
		}
	}
	return names, nil
}

func (b *bucket) Remove(ctx context.Context, key string) error {
	for _, id := range b.unfinished[key] {
		if err := b.AbortMultipartUpload(ctx, b.name, key, id); err != nil && minio.ToErrorResponse(err).Code != "NoSuchUpload" {
			return b.explain(key, err)
		}
	}
	delete(b.unfinished, key)
	return b.explain(key, b.RemoveObject(ctx, b.name, key, minio.RemoveObjectOptions{}))
}
