{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "replayd.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "replayd.selector" . | nindent 6 }}
  {{- include "replayd.networkRules" .Values.networkPolicy | nindent 2 }}
{{- end }}
