apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../kubernetes]
components: [../stateless]
nameSuffix: -worker
labels:
  - pairs: {app.kubernetes.io/component: worker}
    includeSelectors: true
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --role=worker}
  - patch: |
      {apiVersion: v1, kind: Service, metadata: {name: searchmon}, $patch: delete}
