apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - statefulset.yaml
  - services.yaml
  - files.yaml
  - scaling.yaml
images:
  - name: gridnode
    # Where you pushed the image of `make image`, and its tag.
    newName: gridnode
    newTag: latest
