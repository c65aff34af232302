// Command rootfs prints a tar archive of all that the image holds beside the
// binary. It takes nothing from the machine that builds it, whose own
// certificate store may trust a private authority.
package main

import (
	"archive/tar"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is the id that the Dockerfile runs as.
const user = 65532

func main() {
	if err := write(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func write(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, entry := range []struct {
		name  string
		mode  int64
		owner int
		text  []byte
	}{
		{"data/", 0o700, user, nil},
		{"files/", 0o755, user, nil},
		{"tmp/", 0o1777, 0, nil},
		{"etc/", 0o755, 0, nil},
		{"etc/passwd", 0o644, 0, fmt.Appendf(nil, "gridnode:x:%d:%[1]d::/data:/sbin/nologin\n", user)},
		{"etc/group", 0o644, 0, fmt.Appendf(nil, "gridnode:x:%d:\n", user)},
		{"etc/ssl/", 0o755, 0, nil},
		{"etc/ssl/certs/", 0o755, 0, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, 0, certificates()},
	} {
		header := &tar.Header{Name: entry.name, Mode: entry.mode, Uid: entry.owner, Gid: entry.owner, Size: int64(len(entry.text))}
		if strings.HasSuffix(entry.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(entry.text); err != nil {
			return err
		}
	}
	return archive.Close()
}

// certificates are Mozilla's roots, less those with a limit that a PEM file cannot state.
func certificates() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
