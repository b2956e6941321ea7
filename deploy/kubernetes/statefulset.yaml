apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: searchmon
spec:
  replicas: 1  # a second one would read and count everything again
  serviceName: searchmon
  podManagementPolicy: Parallel  # or a pod that is not ready would block the update that mends it
  selector:
    matchLabels:
      app.kubernetes.io/name: searchmon
  template:
    metadata:
      labels:
        app.kubernetes.io/name: searchmon
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: searchmon
          image: searchmon
          args: [serve, --config, /etc/searchmon/searchmon.toml, --listen, "0.0.0.0:9770"]
          env:
            - name: SEARCHMON_TOKEN
              valueFrom:
                secretKeyRef: {name: searchmon, key: token}
            - name: SEARCHMON_KAFKA_PASSWORD
              valueFrom:
                secretKeyRef: {name: searchmon, key: kafka-password, optional: true}
            - name: SEARCHMON_STATE_DIR
              value: /var/lib/searchmon/state  # the volume's root is not ours to make private
          ports:
            - {name: http, containerPort: 9770}
          startupProbe:
            httpGet: {path: /-/healthy, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/searchmon, readOnly: true}
            - {name: state, mountPath: /var/lib/searchmon}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: searchmon}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
