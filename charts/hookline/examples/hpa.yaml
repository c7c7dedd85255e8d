# Every role apart, with no custom resource: HPAs, a load balancer that passes TLS through, the
# OpenAI-compatible API for one namespace, and egress closed to all but what each role calls.
# It needs the broker of ../broker/nats-values.yaml, and these Secrets:
#
#   hookline-keys       admin-token, secret-key
#   hookline-senders    TRIAGE_SECRET, API_SERVER_KEY
#   hookline-model      MODEL_KEY
#   hookline-targets    CALLBACK_SECRET
#   hookline-nats       token
#   hooks-example-com   tls.crt, tls.key

nats:
  url: nats://nats:4222
  monitorUrl: http://nats:8222
  auth: token
  secret: hookline-nats

keys:
  adminToken: {secret: hookline-keys}
  secretKey: {secret: hookline-keys}

configText: |
  models:
    default: {base_url: "https://models.example.com/v1", api_key: "${MODEL_KEY}", model: qwen3}
  targets:
    workflow: {type: http, url: "https://n8n.example.com/webhook/triage", secret: "${CALLBACK_SECRET}"}
  routes:
    support-triage:
      secret: ${TRIAGE_SECRET}
      rate_limit: 600
      concurrency: 64
      prompt: "Classify this ticket and draft a reply: {message}"
      deliver: workflow

pods:
  egress:
    - to: [{podSelector: {matchLabels: {app.kubernetes.io/name: nats}}}]
      ports: [{port: 4222}, {port: 8222}]

roles:
  ingress:
    secrets: [hookline-senders]
    autoscaling: {kind: hpa}
  worker:
    secrets: [hookline-model]
    autoscaling: {kind: hpa, maxReplicas: 6}
    egress: [{ports: [{port: 443}]}]
  delivery:
    secrets: [hookline-targets]
    egress: [{ports: [{port: 443}]}]

webhooks:
  type: LoadBalancer
  port: 443
  tlsSecret: hooks-example-com
  url: https://hooks.example.com

api:
  enabled: true

networkPolicy:
  restrictEgress: true
  apiFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: chat}}
