{{- if .Values.server.enabled }}
# The replicas' keys, sandboxes and leases. Operators get no right here.
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Values.sandboxes.namespace }}-records
  labels:
    pod-security.kubernetes.io/enforce: restricted
  annotations: {helm.sh/resource-policy: keep}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandboxctl
  namespace: {{ .Values.sandboxes.namespace }}-records
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create, get, list, watch, update, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, list, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sandboxctl
  namespace: {{ .Values.sandboxes.namespace }}-records
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sandboxctl}
subjects: [{kind: ServiceAccount, name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}]
{{- end }}
