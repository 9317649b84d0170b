apiVersion: v1
kind: Service
metadata:
  {{- include "replayd.metadata" (dict "root" .) | nindent 2 }}
spec:
  clusterIP: None
  # A replica that cannot reach Kafka is not ready, and its metrics say why.
  publishNotReadyAddresses: true
  selector:
    {{- include "replayd.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.port }}, targetPort: http}
