# For Prometheus, which has to scrape each pod.
apiVersion: v1
kind: Service
metadata:
  name: searchmon-all
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: searchmon
  ports:
    - {name: http, port: 9770}
