package shipping

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

type service struct {
	Image       string
	Command     []string
	Environment map[string]string
	Volumes     []struct{ Source, Target string }
	Ports       []struct{ Target int }
}

func TestComposeFileMakesACluster(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "compose.yaml")
	write(t, file, read(t, harness.Root(t), "deploy/compose/compose.yaml"))
	config := func() (string, error) {
		return try(harness.Command(harness.Tool(t, "docker-compose", "docker-compose"), "--file", file, "config", "--format", "json"))
	}
	if _, err := config(); err == nil {
		t.Fatal("the file is accepted without secrets")
	}
	makeSecrets := harness.Command("sh", "-c", groups(t, `^(.*>> \.env\))$`, manual(t))[0])
	makeSecrets.Dir = dir
	must(t, makeSecrets)
	text, err := config()
	harness.Must(t, err)
	var project struct{ Services map[string]service }
	harness.Must(t, json.Unmarshal([]byte(text), &project))

	net, names, containers := newNetwork(t), map[string]string{}, map[string]*container{}
	for name, s := range project.Services {
		c := newContainer(net, s.Image)
		for variable, value := range s.Environment {
			c.setenv(variable, value)
		}
		for _, v := range s.Volumes {
			c.mount(volume(t, dir, v.Source), v.Target)
		}
		containers[name], names[c.ip] = c, name
	}
	net.publish(names)
	for name, c := range containers {
		c.start(project.Services[name].Command)
	}
	for name, c := range containers {
		harness.Eventually(t, "the health of "+name, c.checkHealth)
		_, err := net.get(fmt.Sprintf("http://%s:%d/healthz", c.ip, project.Services[name].Ports[0].Target))
		harness.Must(t, err)
	}
	containers["n1"].followManual("docker compose exec n1")
	wantOrders(t, dir, "files")
	awaitSettled(t, 3, containers["n3"].gridnode)
	stop(containers["n1"], containers["n2"], containers["n3"])
}
