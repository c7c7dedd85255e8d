# One pod with the embedded broker, behind an Ingress. It needs this Secret:
#
#   kubectl create secret generic hookline \
#     --from-literal=TRIAGE_SECRET=... --from-literal=MODEL_KEY=... --from-literal=CALLBACK_SECRET=...

config:
  models:
    default: {base_url: "https://models.example.com/v1", api_key: "${MODEL_KEY}", model: qwen3}
  targets:
    workflow: {type: http, url: "https://n8n.example.com/webhook/triage", secret: "${CALLBACK_SECRET}"}
  routes:
    support-triage:
      secret: ${TRIAGE_SECRET}
      rate_limit: 600
      prompt: "Classify this ticket and draft a reply: {message}"
      deliver: workflow

# The one pod has the Secrets of every role, so any role may name this one.
roles:
  ingress: {secrets: [hookline]}

persistence:
  size: 20Gi

ingress:
  enabled: true
  className: nginx
  host: hooks.example.com
  tlsSecret: hooks-example-com
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 25m
