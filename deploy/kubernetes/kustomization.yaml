# One searchmon with its own volume. It needs the Secret `searchmon` with a key `token`: see docs/running.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [statefulset.yaml, service.yaml]
configMapGenerator:
  - name: searchmon
    files: [searchmon.toml]
images:
  - name: searchmon
    newTag: 0.2.0
