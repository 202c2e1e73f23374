{{- define "sandboxctl.image" -}}
{{ required "set `image` to an image built from deploy/Containerfile" .Values.image | quote }}
{{- end }}

{{- define "sandboxctl.containerSecurity" -}}
{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{- define "sandboxctl.subjects" -}}
{{ prepend .Values.operators (dict "kind" "ServiceAccount" "name" .Release.Name "namespace" .Release.Namespace) | toJson }}
{{- end }}

{{/* Of the root and a tenant. The hash keeps apart tenants whose names differ in what an object's name cannot have. */}}
{{- define "sandboxctl.tenantClass" -}}
{{ (first .).Values.sandboxes.namespace }}-{{ regexReplaceAll "[._]" (last . | lower) "-" }}-{{ last . | sha256sum | trunc 6 }}
{{- end }}
