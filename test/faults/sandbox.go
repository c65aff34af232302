package faults

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// These variables are set only for the process in the sandbox.
const programVariable, folderVariable = "FAULTS_PROGRAM", "FAULTS_FOLDER"

var (
	givenProgram = flag.String("program", "", "the gridnode binary to test; by default it is built from this tree")
	keepFolder   = flag.Bool("keep", false, "show the faults, and keep the nodes' logs and data, even if the run passes")
)

// sandboxed runs the test again in a process whose network is empty, and calls
// body there. No namespace has a name, so each ends with its last process, and
// each process with its parent. The folder is kept if the test fails.
func sandboxed(t *testing.T, body func(program, folder string)) {
	if folder := os.Getenv(folderVariable); folder != "" {
		body(os.Getenv(programVariable), folder)
		return
	}
	attributes := sandbox(t)
	t.Cleanup(harness.RemovePrograms)
	program := *givenProgram
	if program == "" {
		program = harness.Gridnode(t)
	}
	folder, err := os.MkdirTemp("", "gridnode-faults-")
	harness.Must(t, err)

	inner := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			inner.Args = append(inner.Args, "-"+f.Name+"="+f.Value.String())
		}
	})
	inner.Env = append(os.Environ(), programVariable+"="+program, folderVariable+"="+folder,
		"NO_PROXY=*", "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	output := t.Output()
	inner.Stdout, inner.Stderr, inner.SysProcAttr = output, output, attributes
	t.Log("making namespaces, which takes root or a kernel that lets users make their own")
	<-harness.Spawn(t, inner).Exited()
	if !inner.ProcessState.Success() {
		t.Fatalf("the run failed; the nodes' logs and data are in %s", folder)
	}
	if *keepFolder {
		t.Logf("the nodes' logs and data are in %s", folder)
		return
	}
	harness.Must(t, os.RemoveAll(folder))
}
