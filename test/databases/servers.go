// Package databases starts real PostgreSQL and MariaDB servers, in temporary
// folders and on free loopback ports, for tests and benchmarks. The tests of
// the SQL source and target are here too, so that they share one of each.
package databases

import (
	"context"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/test/harness"
)

// Password is that of the user in a server's URL.
const Password = "correct-horse"

// StartPostgres returns the URL of a server, without a database. Its clocks show Denver time.
func StartPostgres(t harness.T, settings ...string) string {
	t.Helper()
	dir, address := folder(t), harness.Addresses(t)[0]
	_, port, _ := net.SplitHostPort(address)
	initdb := find(t, "initdb", "/usr/lib/postgresql/*/bin")
	owner := unprivileged(t, dir)
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: owner}
		return cmd
	}
	harness.Must(t, os.WriteFile(filepath.Join(dir, "password"), []byte(Password), 0o644))
	run(t, command(initdb, "--no-sync", "--auth=password", "--pwfile=password", "--username=tester", "--encoding=UTF8", "--locale=C", "data"))
	args := []string{"-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-c", "timezone=America/Denver"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	server := harness.SpawnLogged(t, command(filepath.Join(filepath.Dir(initdb), "postgres"), args...), filepath.Join(dir, "log"))
	t.Cleanup(func() {
		server.Signal(syscall.SIGQUIT) // unlike SIGKILL, this frees its shared memory
		<-server.Exited()
	})
	url := "postgres://tester:" + Password + "@" + address + "/"
	await(t, server, dir, url+"postgres")
	return url
}

// StartMariaDB is StartPostgres for MariaDB, in a mode that would cut values short.
func StartMariaDB(t harness.T) string {
	t.Helper()
	dir, address := folder(t), harness.Addresses(t)[0]
	_, port, _ := net.SplitHostPort(address)
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--innodb-log-file-size=16M", "--innodb-flush-method=nosync"}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	run(t, exec.Command(find(t, "mariadb-install-db", "/usr/bin"), append(common, "--skip-test-db")...))
	setup := filepath.Join(dir, "setup.sql")
	harness.Must(t, os.WriteFile(setup, []byte("GRANT ALL ON *.* TO tester@'127.0.0.1' IDENTIFIED BY '"+Password+"';\n"), 0o644))
	args := append(common, "--bind-address=127.0.0.1", "--port="+port, "--socket="+filepath.Join(dir, "socket"), "--init-file="+setup,
		"--skip-name-resolve", "--default-time-zone=-07:00", "--sql-mode=", "--character-set-server=utf8mb4", "--innodb-file-per-table=0")
	server := harness.SpawnLogged(t, exec.Command(find(t, "mariadbd", "/usr/sbin"), args...), filepath.Join(dir, "log"))
	url := "mysql://tester:" + Password + "@" + address + "/"
	await(t, server, dir, url+"mysql")
	return url
}

// folder is not t.TempDir, whose parent another user may not enter.
func folder(t harness.T) string {
	dir, err := os.MkdirTemp("", "gridnode-db-")
	harness.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// unprivileged gives dir to nobody if the caller is root, as whom PostgreSQL does not run.
func unprivileged(t harness.T, dir string) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	harness.Must(t, err)
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	harness.Must(t, os.Chown(dir, uid, gid))
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func find(t harness.T, program, folders string) string {
	if path, err := exec.LookPath(program); err == nil {
		path, err = filepath.EvalSymlinks(path)
		harness.Must(t, err)
		return path
	}
	found, _ := filepath.Glob(filepath.Join(folders, program))
	if len(found) == 0 {
		t.Fatalf("%s is not installed: run `make databases`, or install Debian's postgresql and mariadb-server", program)
	}
	return found[len(found)-1]
}

func run(t harness.T, cmd *exec.Cmd) {
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

func await(t harness.T, server *harness.Process, dir, url string) {
	db := Open(t, url)
	harness.Eventually(t, "the database server to answer", func() error {
		if !server.Running() {
			log, _ := os.ReadFile(filepath.Join(dir, "log"))
			t.Fatalf("the database server has exited:\n%s", log)
		}
		return db.Conns.PingContext(context.Background())
	})
}

// Open connects until the test ends.
func Open(t harness.T, url string) *sqldb.DB {
	t.Helper()
	template, err := pipeline.ParseTemplate(url)
	harness.Must(t, err)
	pool := sqldb.NewPool(nil)
	t.Cleanup(pool.Close)
	db, err := pool.Open(pipeline.Env{}, template, sqldb.Write)
	harness.Must(t, err)
	t.Cleanup(db.Release)
	return db
}
