apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "replayd.metadata" (dict "root" .) | nindent 2 }}
data:
  settings.yaml: |
    {{- include "replayd.settings" . | nindent 4 }}
