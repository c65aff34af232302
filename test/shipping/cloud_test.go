package shipping

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// The settings are the manual's, and aws is a script that prints the group's addresses.
func TestGroupSettingsMakeACluster(t *testing.T) {
	net, dir := newNetwork(t), t.TempDir()
	hosts := []host{net.attach(), net.attach()}
	write(t, dir+"/gridnode.yaml", groups(t, "(?s)```yaml\n(.*?) *```", manual(t))[0])
	write(t, dir+"/aws", "#!/bin/sh\nprintf '%s\\n' \"$@\" >>arguments\nprintf '"+hosts[0].ip+`\t`+hosts[1].ip+"\\n'\n")
	harness.Must(t, os.Chmod(dir+"/aws", 0o755))

	var gridnode func(...string) *exec.Cmd
	for _, h := range hosts {
		gridnode = func(args ...string) *exec.Cmd {
			cmd := h.command(append([]string{filepath.Join(dist(t), "image", "gridnode-"+runtime.GOARCH)}, args...)...)
			cmd.Dir = dir
			cmd.Env = append(cmd.Env, "PATH="+dir+":"+os.Getenv("PATH"), "GRIDNODE_TOKEN="+secret("token"), "GRIDNODE_CLUSTER_KEY="+secret("key"))
			return cmd
		}
		spawn(t, h.ip, gridnode("serve", "--config", "gridnode.yaml", "--data-dir", h.ip))
	}
	must(t, gridnode("health", "--wait", harness.Patience.String()))
	must(t, gridnode("init"))
	awaitSettled(t, len(hosts), gridnode)
	if got := read(t, dir, "arguments"); !strings.Contains(got, "\nReservations[].Instances[].PrivateIpAddress\n") {
		t.Errorf("the command reached aws as:\n%s", got)
	}
}
