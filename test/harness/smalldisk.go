package harness

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
)

// SmallDisk returns a folder on a tmpfs of that size. It is mounted in namespaces
// of its own, so it needs no root and goes with the test.
func SmallDisk(t T, mib int) string {
	t.Helper()
	dir := t.TempDir()
	holder := exec.Command("unshare", "--user", "--map-root-user", "--mount",
		"sh", "-c", `mount -t tmpfs -o "size=$1" tmpfs "$0" && echo mounted && exec sleep infinity`, dir, fmt.Sprint(mib, "m"))
	said, says, err := os.Pipe()
	Must(t, err)
	defer said.Close()
	holder.Stdout, holder.Stderr = says, says
	process := Spawn(t, holder)
	Must(t, says.Close())
	if line, _ := bufio.NewReader(said).ReadString('\n'); line != "mounted\n" {
		t.Fatalf("mount a tmpfs: %s", line)
	}
	return fmt.Sprintf("/proc/%d/root%s", process.PID(), dir)
}
