package shipping

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	monitoring "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	apps "k8s.io/api/apps/v1"
	autoscaling "k8s.io/api/autoscaling/v2"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/gridnode/gridnode/test/harness"
)

// decode is as strict as the API server: it refuses unknown kinds, and unknown, repeated or mistyped fields.
func decode(text string) (objects []runtime.Object, err error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(apps.AddToScheme, autoscaling.AddToScheme, core.AddToScheme, policy.AddToScheme, monitoring.AddToScheme)
	err = groups.AddToScheme(scheme)
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range strings.SplitSeq(text, "\n---\n") {
		object, _, fault := decoder.Decode([]byte(document), nil, nil)
		objects, err = append(objects, object), errors.Join(err, fault)
	}
	return objects, err
}

func render(t *testing.T) string {
	dir := filepath.Join(harness.Root(t), "deploy", "kubernetes")
	return run(t, harness.Tool(t, "kubectl", "kubernetes-client"), "kustomize", dir) + "---\n" + read(t, dir, "prometheus", "podmonitor.yaml")
}

type manifests []runtime.Object

func readManifests(t *testing.T) manifests {
	objects, err := decode(render(t))
	harness.Must(t, err)
	return objects
}

func find[T interface{ GetName() string }](t *testing.T, objects manifests, name string) (found T) {
	t.Helper()
	for _, object := range objects {
		if typed, ok := object.(T); ok && typed.GetName() == name {
			return typed
		}
	}
	t.Fatalf("there is no %T named %s", found, name)
	return found
}

func portOf(t *testing.T, c core.Container, port intstr.IntOrString) int32 {
	t.Helper()
	i := slices.IndexFunc(c.Ports, func(p core.ContainerPort) bool { return p.Name == port.StrVal })
	if i < 0 {
		t.Fatalf("the container has no port %s", &port)
	}
	return c.Ports[i].ContainerPort
}

func TestSchemaCheckRefusesTypos(t *testing.T) {
	text := render(t)
	for right, wrong := range map[string]string{"serviceName": "servicename", "maxReplicas: 128": "maxReplicas: many", "policy/v1": "policy/v2"} {
		if _, err := decode(strings.Replace(text, right, wrong, 1)); err == nil {
			t.Errorf("%s passes", wrong)
		}
	}
}

func TestManifestsReferToEachOther(t *testing.T) {
	objects := readManifests(t)
	scaler := find[*autoscaling.HorizontalPodAutoscaler](t, objects, "gridnode").Spec
	set := find[*apps.StatefulSet](t, objects, scaler.ScaleTargetRef.Name).Spec
	peers, clients := find[*core.Service](t, objects, set.ServiceName).Spec, find[*core.Service](t, objects, "gridnode").Spec
	for what, selector := range map[string]map[string]string{
		"set": set.Selector.MatchLabels, "peers": peers.Selector, "clients": clients.Selector,
		"budget":  find[*policy.PodDisruptionBudget](t, objects, "gridnode").Spec.Selector.MatchLabels,
		"monitor": find[*monitoring.PodMonitor](t, objects, "gridnode").Spec.Selector.MatchLabels,
	} {
		if len(selector) == 0 || !labels.SelectorFromSet(selector).Matches(labels.Set(set.Template.Labels)) {
			t.Errorf("the selector of the %s misses the pods", what)
		}
	}
	for _, port := range slices.Concat(peers.Ports, clients.Ports) {
		if target := portOf(t, set.Template.Spec.Containers[0], port.TargetPort); target != port.Port {
			t.Errorf("port %d leads to %d", port.Port, target)
		}
	}
	if peers.ClusterIP != core.ClusterIPNone || !peers.PublishNotReadyAddresses || set.PodManagementPolicy != apps.ParallelPodManagement {
		t.Error("nodes that are not ready must all start, and find each other")
	}
	if set.Replicas != nil {
		t.Error("applying the set would undo the autoscaler's work")
	}
}
