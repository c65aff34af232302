package main

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/spf13/pflag"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/config"
)

// access is what a command shows to a node, and what it trusts of one.
type access struct{ token, tokenFile, caFile string }

// declare takes no default from the environment, since help would print it.
func (a *access) declare(flags *pflag.FlagSet) {
	flags.StringVar(&a.token, "token", "", "the bearer `token`; also $GRIDNODE_TOKEN, which stays out of the process list")
	flags.StringVar(&a.tokenFile, "token-file", "", "a `file` that holds the token; also $GRIDNODE_TOKEN_FILE")
	flags.StringVar(&a.caFile, "ca-file", "", "a PEM `file` of the authorities to trust for https; also $GRIDNODE_CA_FILE")
}

func (a access) options() (options []client.Option, err error) {
	if a.token == "" && a.tokenFile == "" {
		a.token, a.tokenFile = os.Getenv(config.Variable("token")), os.Getenv(config.Variable("token-file"))
	}
	token := config.Secret(a.token)
	if token == "" && a.tokenFile != "" {
		if token, err = config.ReadSecret(a.tokenFile); err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
	}
	var roots *x509.CertPool
	if path := cmp.Or(a.caFile, os.Getenv(config.Variable("ca-file"))); path != "" {
		if roots, err = client.ReadCAFile(path); err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
	}
	return []client.Option{client.Token(token.First()), client.RootCAs(roots)}, nil
}

// suggestion repeats the flags for a suggested command, but never a token.
func (a access) suggestion() (flags string) {
	if a.token != "" {
		flags += " --token TOKEN"
	}
	if a.tokenFile != "" {
		flags += " --token-file " + word(a.tokenFile)
	}
	if a.caFile != "" {
		flags += " --ca-file " + word(a.caFile)
	}
	return flags
}

func adviseOnAccess(err error) error {
	if api.StatusOf(err) == http.StatusUnauthorized {
		return fmt.Errorf("%w\nGive one of the node's tokens in GRIDNODE_TOKEN, or with --token-file or --token", err)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w\nName the authority that signed the node's certificate with --ca-file or GRIDNODE_CA_FILE", err)
	}
	return err
}
