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
