package membership

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

const execTimeout = 30 * time.Second

// Expand turns a join entry into addresses. exec=COMMAND runs the command in
// the shell and takes each word that it prints; anything else stands for itself.
func Expand(ctx context.Context, entry string) ([]string, error) {
	command, ok := strings.CutPrefix(entry, "exec=")
	if !ok {
		return []string{entry}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, execTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("the join command failed: %w: %.200s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.Fields(string(out)), nil
}
