# A likely cause and first steps for each service's serious alerts. The receiver, in alertmanager.yml:
#
#   - name: hookline
#     webhook_configs:
#       - url: https://YOUR_HOST/webhooks/ops-alert
#         http_config: {authorization: {credentials_file: /etc/alertmanager/hookline-token}}

models:
  default:
    base_url: ${OPENAI_BASE_URL}      # any OpenAI-compatible server, such as http://127.0.0.1:11434/v1
    api_key: ${OPENAI_API_KEY}        # leave it out for a server that asks for none
    model: ${OPENAI_MODEL}

tools:
  runbooks: {type: files, root: ./runbooks}

targets:
  oncall:
    type: http
    url: ${ONCALL_URL}
    secret: ${ONCALL_SECRET}

routes:
  ops-alert:
    signature: alertmanager
    secret: ${ALERTMANAGER_TOKEN}
    events: [firing, resolved]
    filters:
      - {field: commonLabels.severity, in: [critical, page]}
    coalesce:                         # one run for each service's alerts, and none for those that resolve
      key: "{commonLabels.service}"
      window_seconds: 20
      max_wait_seconds: 90
    notice:                           # goes out even if the model is down
      after: 3m
      text: "{commonLabels.service} is alerting: {alerts.0.labels.alertname}. The analysis will follow."
    concurrency: 8
    timeout: 2m
    tools: [runbooks]
    skills: [incident-triage]         # found under ./skills
    max_steps: 8
    budget:
      run: {tokens: 200_000}
      day: {tokens: 10_000_000}       # then alerts wait, and on_failure is told
    system: You assist the engineer on call. Be brief, and say what you cannot tell from the alerts.
    prompt: |
      Give the likely cause of these alerts on {commonLabels.service}, and three first steps.

      {__group__}
    deliver: [oncall, log]
    on_failure: oncall
