{{- define "replayd.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-replayd" .Release.Name) (contains "replayd" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "replayd.selector" -}}
app.kubernetes.io/name: replayd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "replayd.labels" -}}
{{ include "replayd.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Takes the root as "root", and optional "labels". */}}
{{- define "replayd.metadata" -}}
name: {{ include "replayd.fullname" .root }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- merge (include "replayd.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- end -}}

{{- define "replayd.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (ternary (include "replayd.fullname" .) "default" .Values.serviceAccount.create) -}}
{{- end -}}

{{- define "replayd.image" -}}
{{- $repository := required "image.repository is required: build the Dockerfile and push it to your registry" .Values.image.repository -}}
{{- if .Values.image.digest -}}
{{ $repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ $repository }}:{{ required "image.tag or image.digest is required" .Values.image.tag }}
{{- end -}}
{{- end -}}

{{/* The container's resources. An emptyDir is on the node's disk, so scratch.size is requested unless ephemeral-storage is set. */}}
{{- define "replayd.resources" -}}
{{- $resources := deepCopy (.Values.resources | default dict) -}}
{{- $requests := $resources.requests | default dict -}}
{{- $isSet := or (hasKey $requests "ephemeral-storage") (hasKey ($resources.limits | default dict) "ephemeral-storage") -}}
{{- if not (or $isSet .Values.scratch.storageClassName) -}}
{{- $_ := set $resources "requests" (set $requests "ephemeral-storage" .Values.scratch.size) -}}
{{- end -}}
{{- toYaml $resources -}}
{{- end -}}

{{/* The user's settings, with the paths of what the Deployment mounts. */}}
{{- define "replayd.settings" -}}
{{- if not .Values.settings.kafka.brokers }}{{ fail "settings.kafka.brokers is required" }}{{ end -}}
http: {listen: ":{{ .Values.port }}"}
scratchDir: /scratch
scratchLimit: {{ quote .Values.scratch.size }}
{{- if or .Values.identity.existingSecret .Values.storage.secretRefs }}
secrets:
  {{- if .Values.identity.existingSecret }}
  identityFile: /etc/replay/identity/{{ .Values.identity.key }}
  {{- end }}
  {{- if .Values.storage.secretRefs }}
  dir: /etc/replay/secrets
  {{- end }}
{{- end }}
{{- $tls := dict }}
{{- $kafka := dict }}
{{- with .Values.kafka.ca }}{{ if .existingSecret }}
  {{- $_ := set $tls "caFile" (print "/etc/replay/kafka-ca/" .key) }}
{{- end }}{{ end }}
{{- with .Values.kafka.clientCert }}{{ if .existingSecret }}
  {{- $_ := set $tls "certFile" (print "/etc/replay/kafka-cert/" .certKey) }}
  {{- $_ := set $tls "keyFile" (print "/etc/replay/kafka-cert/" .keyKey) }}
{{- end }}{{ end }}
{{- if $tls }}{{ $_ := set $kafka "tls" $tls }}{{ end }}
{{- with .Values.kafka.password }}{{ if .existingSecret }}
  {{- $_ := required "kafka.password needs settings.kafka.sasl.mechanism" (dig "sasl" "mechanism" "" $.Values.settings.kafka) }}
  {{- $_ := set $kafka "sasl" (dict "passwordFile" (print "/etc/replay/kafka-password/" .key)) }}
{{- end }}{{ end }}
{{ mergeOverwrite (deepCopy .Values.settings) (dict "kafka" $kafka) | toYaml }}
{{- end -}}

{{/* Takes references to existing Secrets, by volume name. */}}
{{- define "replayd.secretVolumes" -}}
{{- range $name, $secret := . }}
{{- if $secret.existingSecret }}
- name: {{ $name }}
  secret:
    secretName: {{ quote $secret.existingSecret }}
    items:
      {{- range omit $secret "existingSecret" | values | uniq | sortAlpha }}
      - {key: {{ quote . }}, path: {{ quote . }}}
      {{- end }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The rules of a NetworkPolicy. Takes "from" and "egress". */}}
{{- define "replayd.networkRules" -}}
policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
ingress:
  - ports: [{port: http, protocol: TCP}]
    from:
      {{- .from | default (list (dict "podSelector" dict)) | toYaml | nindent 6 }}
{{- with .egress }}
egress:
  - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}
