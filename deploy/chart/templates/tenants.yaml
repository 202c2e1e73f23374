{{- /* A ResourceQuota cannot select pods by label, so each tenant's have a priority class, of no priority. */}}
{{- range $tenant, $hard := .Values.server.tenantQuotas }}
{{- $class := include "sandboxctl.tenantClass" (list $ $tenant) }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ $class }}
value: 0
preemptionPolicy: Never
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ $class }}
  namespace: {{ $.Values.sandboxes.namespace }}
spec:
  hard: {{ toJson $hard }}
  scopeSelector:
    matchExpressions: [{scopeName: PriorityClass, operator: In, values: [{{ $class }}]}]
{{- end }}
