package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/pflag"
)

const (
	// A credential is tried without limit, and a cluster key offline, so each
	// must be beyond guessing. These refuse words and repeated characters.
	minSecretLength, minSecretVariety = 20, 8

	howToMake  = "make one with `openssl rand -hex 32`"
	fileSuffix = "-file"
)

// Secret is a token or a key, or during a rotation several, with commas or white
// space between them. It prints as a mask.
type Secret string

// Values returns each of them, in the order given.
func (s Secret) Values() []string {
	return strings.FieldsFunc(string(s), func(r rune) bool { return r == ',' || r == '\ufeff' || unicode.IsSpace(r) })
}

// First returns the one to present to others, or "".
func (s Secret) First() string { return append(s.Values(), "")[0] }

func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return "[hidden]"
}

// MarshalText keeps the value out of a JSON log.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Type implements pflag.Value.
func (s *Secret) Type() string { return "secret" }

// Set adds to the values. It never fails, since pflag would quote the text.
func (s *Secret) Set(text string) error {
	if *s != "" {
		*s += ","
	}
	*s += Secret(text)
	return nil
}

type credential struct {
	name, usage string
	secret      *Secret
}

func (s *Settings) credentials() []credential {
	return []credential{
		{"token", "the bearer `token` that may do everything; needed once --http leaves loopback", &s.Token},
		{"submit-token", "a `token` that may read, write rows, and submit, retry and cancel work", &s.SubmitToken},
		{"read-token", "a `token` that may only read", &s.ReadToken},
		{"cluster-key", "the `key` that admits a node and encrypts its traffic; needed once --gossip or --peer leave loopback", &s.ClusterKey},
	}
}

func (s *Settings) credentialFlags(flags *pflag.FlagSet) {
	for _, c := range s.credentials() {
		flags.Var(c.secret, c.name, c.usage)
		flags.String(c.name+fileSuffix, "", "a `file` that holds --"+c.name+", which keeps it out of the process list")
	}
	flags.StringVar(&s.TLSCert, "tls-cert", "", "a PEM `file` with the certificate chain for HTTPS; a renewed one is picked up")
	flags.StringVar(&s.TLSKey, "tls-key", "", "a PEM `file` with that certificate's private key")
}

func (s *Settings) readCredentialFiles(flags *pflag.FlagSet) error {
	for _, c := range s.credentials() {
		path := flags.Lookup(c.name + fileSuffix).Value.String()
		if path == "" {
			continue
		}
		if *c.secret != "" {
			return fmt.Errorf("%s and %[1]s%s are both set, as flags, variables or keys of the file; keep one", c.name, fileSuffix)
		}
		if err := s.checkOutOfReach(c.name+fileSuffix, path); err != nil {
			return err
		}
		var err error
		if *c.secret, err = ReadSecret(path); err != nil {
			return fmt.Errorf("%s%s: %w", c.name, fileSuffix, err)
		}
	}
	return nil
}

// checkOutOfReach refuses a confidential path that a pipeline could read as a source.
func (s *Settings) checkOutOfReach(setting, path string) error {
	if path == "" {
		return nil
	}
	if inside, err := filepath.Rel(realPath(s.FilesRoot), realPath(path)); err == nil && filepath.IsLocal(inside) {
		return fmt.Errorf("%s is inside files-root, where pipelines could read it: move one of them", setting)
	}
	return nil
}

// realPath follows the symbolic links of a path that exists.
func realPath(path string) string {
	absolute, _ := filepath.Abs(path) // It fails only without a working directory.
	resolved, _ := filepath.EvalSymlinks(absolute)
	return cmp.Or(resolved, absolute)
}

// ReadSecret reads a file of tokens or keys. Its error does not name the path,
// which may be the secret itself, given to the wrong flag.
func ReadSecret(path string) (Secret, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("the file cannot be read: %w", errors.Unwrap(err))
	}
	if len(Secret(text).Values()) == 0 {
		return "", errors.New("the file is empty")
	}
	return Secret(text), nil
}

func (s *Settings) checkCredentials() error {
	usedAs := map[string]string{}
	for _, c := range s.credentials() {
		values := c.secret.Values()
		if *c.secret != "" && len(values) == 0 {
			return fmt.Errorf("%s is blank: %s", c.name, howToMake)
		}
		for _, value := range values {
			switch other := usedAs[value]; {
			case strings.ContainsFunc(value, func(r rune) bool { return r < '!' || r > '~' }):
				return fmt.Errorf("%s must be printable ASCII: %s", c.name, howToMake)
			case len(value) < minSecretLength || variety(value) < minSecretVariety:
				return fmt.Errorf("%s is too easy to guess; it needs %d characters without a space or comma, %d of them different: %s",
					c.name, minSecretLength, minSecretVariety, howToMake)
			case other != "" && other != c.name:
				return fmt.Errorf("%s is the same as %s; each needs a value of its own: %s", c.name, other, howToMake)
			}
			usedAs[value] = c.name
		}
	}
	switch {
	case s.Token == "" && s.SubmitToken+s.ReadToken != "":
		return errors.New("submit-token and read-token need --token too: without it the node asks for no token at all")
	case (s.TLSCert == "") != (s.TLSKey == ""):
		return errors.New("HTTPS needs both --tls-cert and --tls-key")
	case s.Token != "":
		return errors.Join(s.checkOutOfReach("secrets-dir", s.SecretsDir), s.checkOutOfReach("tls-key", s.TLSKey))
	}
	return nil
}

func variety(text string) int {
	characters := []byte(text)
	slices.Sort(characters)
	return len(slices.Compact(characters))
}
