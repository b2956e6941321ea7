apiVersion: v1
kind: Service
metadata:
  name: searchmon
spec:
  selector:
    app.kubernetes.io/name: searchmon
  # While Kafka is away the pod is not ready, and that is when its metrics and its page are needed.
  publishNotReadyAddresses: true
  ports:
    - name: http
      port: 9770
      targetPort: http
