module github.com/gridnode/gridnode/test/shipping

go 1.26.0

require (
	github.com/gridnode/gridnode v0.0.0
	github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring v0.95.2
	k8s.io/api v0.37.2
	k8s.io/apimachinery v0.37.2
	sigs.k8s.io/yaml v1.6.0
)

replace github.com/gridnode/gridnode => ../..
