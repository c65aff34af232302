package shipping

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	monitoring "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	apps "k8s.io/api/apps/v1"
	autoscaling "k8s.io/api/autoscaling/v2"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/gridnode/gridnode/test/harness"
)

// statefulSet does for the manifests what Kubernetes would: each pod is a new
// container at a new address, with the volume of its ordinal.
type statefulSet struct {
	*network
	objects manifests
	spec    apps.StatefulSetSpec
	volumes string
	pods    []*container
}

func (s *statefulSet) container() core.Container { return s.spec.Template.Spec.Containers[0] }

// secretOf knows only the Secret that the manual makes.
func (s *statefulSet) secretOf(ref *core.SecretKeySelector) string {
	if ref.Name == groups(s.t, `^kubectl create secret generic (\S+)`, manual(s.t))[0] &&
		slices.Contains(groups(s.t, `--from-literal=([\w-]+)=`, manual(s.t)), ref.Key) {
		return secret(ref.Key)
	}
	if ref.Optional == nil || !*ref.Optional {
		s.t.Fatalf("the manual makes no secret %s with the key %s", ref.Name, ref.Key)
	}
	return ""
}

func (s *statefulSet) create(ordinal int) {
	t, name := s.t, fmt.Sprint("gridnode-", ordinal)
	pod := newContainer(s.network, strings.TrimSuffix(s.container().Image, ":latest"))
	fields := map[string]string{"metadata.name": name, "status.podIP": pod.ip, "metadata.labels['topology.kubernetes.io/zone']": ""}
	for _, variable := range s.container().Env {
		if from := variable.ValueFrom; from == nil {
			pod.setenv(variable.Name, variable.Value)
		} else if from.SecretKeyRef != nil {
			pod.setenv(variable.Name, s.secretOf(from.SecretKeyRef))
		} else if value, ok := fields[from.FieldRef.FieldPath]; ok {
			pod.setenv(variable.Name, value)
		} else {
			t.Fatalf("a pod has no field %s", from.FieldRef.FieldPath)
		}
	}
	folders := map[string]string{}
	for _, claim := range s.spec.VolumeClaimTemplates {
		folders[claim.Name] = volume(t, s.volumes, claim.Name+"-"+name)
		// A new file system has this, and only root may enter it.
		harness.Must(t, os.MkdirAll(filepath.Join(folders[claim.Name], "lost+found"), 0o700))
	}
	for _, v := range s.spec.Template.Spec.Volumes {
		folder := v.Name + "-" + pod.ip
		if claim := v.PersistentVolumeClaim; claim != nil {
			folder = find[*core.PersistentVolumeClaim](t, s.objects, claim.ClaimName).Name
		}
		folders[v.Name] = volume(t, s.volumes, folder)
	}
	for _, mount := range s.container().VolumeMounts {
		pod.mount(folders[mount.Name], mount.MountPath)
	}
	if ordinal == len(s.pods) {
		s.pods = append(s.pods, nil)
	}
	s.pods[ordinal] = pod
	s.publishPods()
	pod.start(s.container().Args)
}

func (s *statefulSet) publishPods() {
	names := map[string]string{}
	for _, pod := range s.pods {
		names[pod.ip] = s.spec.ServiceName
	}
	s.publish(names)
}

func (s *statefulSet) scale(replicas int) {
	if replicas < len(s.pods) {
		stop(s.pods[replicas:]...)
		s.pods = s.pods[:replicas]
		s.publishPods()
	}
	for len(s.pods) < replicas {
		s.create(len(s.pods))
	}
}

func (s *statefulSet) url(pod *container, port intstr.IntOrString, path string) string {
	return fmt.Sprintf("http://%s:%d%s", pod.ip, portOf(s.t, s.container(), port), path)
}

func (s *statefulSet) probe(pod *container, probe *core.Probe) error {
	_, err := s.get(s.url(pod, probe.HTTPGet.Port, probe.HTTPGet.Path))
	return err
}

func (s *statefulSet) await(probe *core.Probe) {
	s.t.Helper()
	for _, pod := range s.pods {
		harness.Eventually(s.t, probe.HTTPGet.Path+" of "+pod.name, func() error { return s.probe(pod, probe) })
	}
}

func TestStatefulSetKeepsItsDataThroughScaling(t *testing.T) {
	objects := readManifests(t)
	s := &statefulSet{network: newNetwork(t), objects: objects, spec: find[*apps.StatefulSet](t, objects, "gridnode").Spec, volumes: t.TempDir()}
	s.scale(1)
	s.await(s.container().StartupProbe)
	if s.probe(s.pods[0], s.container().LivenessProbe) != nil || s.probe(s.pods[0], s.container().ReadinessProbe) == nil {
		t.Fatal("before init, a pod must be alive and not ready")
	}
	s.pods[0].followManual("kubectl exec gridnode-0 --")
	wantOrders(t, s.volumes, "gridnode-files")
	s.checkMetrics()

	feeds := 1
	after := func(event string) {
		t.Helper()
		t.Log(event)
		s.await(s.container().ReadinessProbe)
		last := s.pods[len(s.pods)-1]
		must(t, last.gridnode("submit", "orders", "--wait"))
		if feeds++; strings.Count(must(t, last.gridnode("feeds")), " succeeded ") != feeds {
			t.Fatalf("after %s, some of %d feeds are gone", event, feeds)
		}
	}
	s.scale(3)
	after("scaling up")
	awaitSettled(t, 3, s.pods[0].gridnode)
	for ordinal, pod := range slices.Backward(s.pods) {
		stop(pod)
		s.create(ordinal)
		s.await(s.container().ReadinessProbe)
	}
	after("a rolling update")
	s.scale(1)
	after("scaling down")
	s.scale(3)
	after("scaling up on old volumes")
	awaitSettled(t, 3, s.pods[0].gridnode)
	s.scale(0)
	s.scale(3)
	after("a restart of all")
	awaitSettled(t, 3, s.pods[0].gridnode)
}

// checkMetrics follows the autoscaler's metrics through the adapter's rules to a scrape as the monitor makes it.
func (s *statefulSet) checkMetrics() {
	t := s.t
	endpoint := find[*monitoring.PodMonitor](t, s.objects, "gridnode").Spec.PodMetricsEndpoints[0]
	scraped, err := s.get(s.url(s.pods[0], intstr.FromString(*endpoint.Port), "/metrics"), "--oauth2-bearer", s.secretOf(endpoint.Authorization.Credentials))
	harness.Must(t, err)
	var adapter struct {
		Rules struct {
			Custom []struct {
				SeriesQuery, MetricsQuery string
				Name                      struct{ As string }
			}
		}
	}
	harness.Must(t, yaml.Unmarshal([]byte(read(t, harness.Root(t), "deploy/kubernetes/prometheus/adapter-values.yaml")), &adapter))
	queries := map[string]string{}
	for _, rule := range adapter.Rules.Custom {
		queries[rule.Name.As] = rule.SeriesQuery + " " + rule.MetricsQuery
	}
	for _, metric := range find[*autoscaling.HorizontalPodAutoscaler](t, s.objects, "gridnode").Spec.Metrics {
		for _, series := range groups(t, `(gridnode_\w+)`, queries[metric.Pods.Metric.Name]) {
			groups(t, "^("+series+")[{ ]", scraped)
		}
	}
}
