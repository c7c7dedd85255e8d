targets:
  terminal: {type: http, url: "${DEMO_INBOX}"}

routes:
  alerts:
    signature: alertmanager
    deliver_only: ${DEMO_DELIVER_ONLY}
    prompt: "Name the likely cause in two sentences. {commonLabels.alertname} is {status} on {commonLabels.service}: {commonAnnotations.summary}"
    deliver: terminal
    on_failure: terminal

  pull-requests:
    signature: github
    events: [pull_request.opened]
    deliver_only: ${DEMO_DELIVER_ONLY}
    prompt: "Say in two sentences what to look out for in pull request {number} of {repository.full_name}: {pull_request.title}"
    deliver: terminal
    on_failure: terminal

  tickets:
    dedupe_key: ticket
    deliver_only: ${DEMO_DELIVER_ONLY}
    prompt: "Rate the urgency of this ticket, and draft a short reply: {message}"
    deliver: terminal
    on_failure: terminal

  storm:
    signature: alertmanager
    coalesce: {key: commonLabels.service, window_seconds: 30, max_size: 60}
    keep: [commonLabels, alerts.*.status, alerts.*.labels]
    deliver_only: ${DEMO_DELIVER_ONLY}
    prompt: "Say in two sentences what these alerts of {commonLabels.service} have in common. {__group__}"
    deliver: terminal
    on_failure: terminal
