{{- if .Values.server.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-policies
  namespace: {{ .Release.Namespace }}
data: {{ toJson .Values.server.policies }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}-state
  namespace: {{ .Release.Namespace }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ .Values.server.accessMode }}]
  {{- with .Values.server.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.server.storage }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  selector: {sandboxctl/server: {{ .Release.Name }}}
  ports: [{name: api, port: {{ .Values.server.port }}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {sandboxctl/server: {{ .Release.Name }}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ .Values.server.replicas }}
  {{- if ne .Values.server.accessMode "ReadWriteMany" }}
  # A new pod on another node could not have the volume.
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {sandboxctl/server: {{ .Release.Name }}}
  template:
    metadata:
      labels: {sandboxctl/server: {{ .Release.Name }}}
      annotations: {sandboxctl/policies: {{ toJson .Values.server.policies | sha256sum | quote }}}
    spec:
      serviceAccountName: {{ .Release.Name }}
      enableServiceLinks: false
      # The pod's pause process is then PID 1, and reaps the children of helpers that were killed. The server does not.
      shareProcessNamespace: true
      terminationGracePeriodSeconds: {{ .Values.server.terminationGracePeriodSeconds }}
      {{- if eq .Values.server.accessMode "ReadWriteMany" }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {sandboxctl/server: {{ .Release.Name }}}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Else each start would open the state directory and its keys to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {{ toJson .Values.server.seccompProfile }}
      containers:
        - name: server
          image: {{ include "sandboxctl.image" . }}
          command: [/usr/local/bin/sandboxctl, serve, --policies, /policies, --tier, {{ .Values.sandboxes.tier }},
                    --listen, "0.0.0.0:{{ .Values.server.port }}", --tls-cert, /tls/tls.crt, --tls-key, /tls/tls.key,
                    {{- range $tenant, $hard := .Values.server.tenantQuotas }}
                    --tenant-class, {{ printf "%s=%s" $tenant (include "sandboxctl.tenantClass" (list $ $tenant)) | quote }},
                    {{- end }}
                    --peer-listen, "$(POD_IP):{{ .Values.server.peerPort }}"]
          args: {{ toJson .Values.server.arguments }}
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: HOME, value: /state}
            - {name: SANDBOXCTL_HOME, value: /state/sandboxctl}
            - {name: SANDBOXCTL_KUBE_NAMESPACE, value: {{ .Values.sandboxes.namespace }}}
            - {name: SANDBOXCTL_KUBE_RECORDS_NAMESPACE, value: {{ .Values.sandboxes.namespace }}-records}
            - {name: SANDBOXCTL_KUBE_INIT_IMAGE, value: {{ include "sandboxctl.image" . }}}
            - {name: SANDBOXCTL_KUBE_IMAGE, value: {{ .Values.sandboxes.image | quote }}}
            - {name: SANDBOXCTL_KUBE_RUNTIME_CLASS, value: {{ .Values.sandboxes.runtimeClass }}}
            - {name: SANDBOXCTL_KUBE_KATA_CLASS, value: {{ .Values.sandboxes.kataClass }}}
          envFrom:
            {{- range .Values.server.secrets }}
            - secretRef: {name: {{ . }}}
            {{- end }}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: {{ .Values.server.port }}, path: /health}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{ toJson .Values.server.resources }}
          securityContext: {{ include "sandboxctl.containerSecurity" . }}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: policies, mountPath: /policies, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: state, persistentVolumeClaim: {claimName: {{ .Release.Name }}-state}}
        - {name: policies, configMap: {name: {{ .Release.Name }}-policies}}
        - {name: tls, secret: {secretName: {{ .Values.server.tlsSecret | default (printf "%s-tls" .Release.Name) }}}}
        - {name: tmp, emptyDir: {}}
{{- end }}
