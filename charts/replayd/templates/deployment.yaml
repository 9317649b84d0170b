{{- $secrets := dict "identity" .Values.identity "kafka-ca" .Values.kafka.ca "kafka-cert" .Values.kafka.clientCert "kafka-password" .Values.kafka.password -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "replayd.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "replayd.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "replayd.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/settings" (include "replayd.settings" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "replayd.serviceAccount" . }}
      automountServiceAccountToken: false
      # A Service named replay would otherwise add REPLAY_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "replayd.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: replayd
          image: {{ include "replayd.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            # Not a flag, so that replayctl in the pod finds the settings too.
            - {name: REPLAY_CONFIG, value: /etc/replay/settings/settings.yaml}
            - {name: TMPDIR, value: /scratch}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.storage.existingSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.port }}}
          {{- pick .Values "livenessProbe" "readinessProbe" "securityContext" | toYaml | nindent 10 }}
          resources:
            {{- include "replayd.resources" . | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/replay/settings, readOnly: true}
            - {name: scratch, mountPath: /scratch}
            {{- range $name, $secret := $secrets }}
            {{- if $secret.existingSecret }}
            - {name: {{ $name }}, mountPath: /etc/replay/{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- range $i, $name := .Values.storage.secretRefs }}
            - {name: secret-{{ $i }}, mountPath: /etc/replay/secrets/{{ $name }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: settings
          configMap: {name: {{ include "replayd.fullname" . }}}
        - name: scratch
          {{- if .Values.scratch.storageClassName }}
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                storageClassName: {{ quote .Values.scratch.storageClassName }}
                resources:
                  requests: {storage: {{ quote .Values.scratch.size }}}
          {{- else }}
          emptyDir: {sizeLimit: {{ quote .Values.scratch.size }}}
          {{- end }}
        {{- include "replayd.secretVolumes" $secrets | nindent 8 }}
        {{- range $i, $name := .Values.storage.secretRefs }}
        - name: secret-{{ $i }}
          secret: {secretName: {{ quote $name }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
