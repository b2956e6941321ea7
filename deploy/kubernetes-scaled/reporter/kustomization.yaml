apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../kubernetes]
components: [../stateless]
labels:
  - pairs: {app.kubernetes.io/component: reporter}
    includeSelectors: true
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --role=reporter}
  # A reporter that is still reading the ledger must not answer for the page.
  - target: {kind: Service}
    patch: |
      - {op: remove, path: /spec/publishNotReadyAddresses}
