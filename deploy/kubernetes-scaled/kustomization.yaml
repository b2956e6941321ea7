# A worker group with two reporters, from the same base, Secret and searchmon.toml as the single process.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker, reporter, all.yaml]
