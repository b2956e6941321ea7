# A group keeps its state in Kafka, so the base becomes a Deployment with no volume.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: StatefulSet}
    patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: searchmon}
      spec:
        replicas: 2
        serviceName: null
        podManagementPolicy: null
        volumeClaimTemplates: null
        template:
          spec:
            containers:
              - name: searchmon
                env:
                  - {name: SEARCHMON_GROUP, value: production}
                  - {name: SEARCHMON_STATE_DIR, $patch: delete}
                volumeMounts:
                  - {mountPath: /var/lib/searchmon, $patch: delete}
  - target: {kind: StatefulSet}
    patch: |
      - {op: replace, path: /kind, value: Deployment}
