apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "why-pending.metadata" . | nindent 2 }}
data:
  settings.yaml: |
    {{- include "why-pending.settings" . | nindent 4 }}
