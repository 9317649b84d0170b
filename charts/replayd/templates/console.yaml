{{- if .Values.console.enabled }}
{{- $console := .Values.console }}
{{- $name := printf "%s-console" (include "replayd.fullname" . | trunc 55 | trimSuffix "-") }}
{{- /* Another name keeps these pods out of the service's selectors. */}}
{{- $selector := dict "app.kubernetes.io/name" "replayd-console" "app.kubernetes.io/instance" .Release.Name }}
{{- $labels := merge (deepCopy $selector) (include "replayd.labels" . | fromYaml) }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels }}

{{- /* The console has the service's settings, and none of its credentials. */}}
{{- range $key := list "password" "clientCert" }}
{{- if (get $.Values.kafka $key).existingSecret }}
{{- $_ := required (printf "console.kafka.%s.existingSecret is required: the console does not use the service's" $key) (get $console.kafka $key).existingSecret }}
{{- end }}
{{- end }}
{{- $values := deepCopy (pick .Values "settings" "port" "scratch") }}
{{- $_ := set $values "kafka" (dict "ca" .Values.kafka.ca "clientCert" $console.kafka.clientCert "password" $console.kafka.password) }}
{{- $_ := set $values "identity" dict }}
{{- $_ := set $values "storage" dict }}
{{- with $console.kafka.username }}
{{- $_ := mergeOverwrite $values.settings (dict "kafka" (dict "sasl" (dict "username" .))) }}
{{- end }}
{{- $settings := include "replayd.settings" (dict "Values" $values) }}
{{- $secrets := dict "kafka-ca" .Values.kafka.ca "kafka-cert" $console.kafka.clientCert "kafka-password" $console.kafka.password }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- toYaml $metadata | nindent 2 }}
data:
  settings.yaml: |
    {{- $settings | nindent 4 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
  {{- with $console.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (deepCopy $labels) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/settings: {{ sha256sum $settings | quote }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: console
          image: {{ include "replayd.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [replayctl]
          args:
            - ui
            - --read-only
            - --listen=:8080
            {{- range concat (list $name (printf "%s.%s" $name .Release.Namespace) (printf "%s.%s.svc" $name .Release.Namespace) (printf "%s.%s.svc.cluster.local" $name .Release.Namespace)) $console.hosts }}
            - {{ print "--allow-host=" . | quote }}
            {{- end }}
          env:
            - {name: REPLAY_CONFIG, value: /etc/replay/settings/settings.yaml}
            {{- with $console.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with $console.storage.existingSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          # It stays ready without Kafka, so that its pages can say what is wrong.
          readinessProbe:
            httpGet: {path: /static/icon.svg, port: http}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          resources:
            {{- toYaml $console.resources | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/replay/settings, readOnly: true}
            {{- range $volume, $secret := $secrets }}
            {{- if $secret.existingSecret }}
            - {name: {{ $volume }}, mountPath: /etc/replay/{{ $volume }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- with $console.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: settings
          configMap: {name: {{ $name }}}
        {{- include "replayd.secretVolumes" $secrets | nindent 8 }}
        {{- with $console.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  {{- include "replayd.networkRules" (dict "from" $console.from "egress" .Values.networkPolicy.egress) | nindent 2 }}
{{- end }}
{{- end }}
