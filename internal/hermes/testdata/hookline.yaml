# Made by `hookline import hermes`. Read the comments, then run `hookline check`.
#
# Set these environment variables. No secret was copied; each line says where the value is.
#   GITHUB_HOOK: not in the Hermes folder; look in the environment that Hermes ran in
#   WEBHOOK_SECRET: config.yaml, at platforms.webhook.extra.secret
#   WEBHOOK_SECRET_PAYMENTS: webhook_subscriptions.json, at payments.secret
#   OPENROUTER_API_KEY: not in the Hermes folder; look in the environment that Hermes ran in
#
# What does not carry over, beside the notes above each route:
#   platforms.webhook.extra: not carried over: script_timeout_seconds
#   host, port: hookline listens on 127.0.0.1:8644; to listen where Hermes did, set HOOKLINE_WEBHOOK_ADDR=0.0.0.0:9000
#   the model gets only the prompt: not Hermes's default web tools, persona or memory
#   an answer of [SILENT] or NO_REPLY is delivered like any other

models:
  default:
    base_url: "https://openrouter.ai/api/v1"
    api_key: "${OPENROUTER_API_KEY}"
    model: anthropic/claude-sonnet-4

routes:
  # skills (code-review): hookline has no skills; put what the model needs of them in system
  # deliver: hookline has no github_comment target, so results go to the log; an http target can pass them on
  # deliver_extra: not carried over: repo, pr_number
  github-pr:
    signature: github
    secret: "${GITHUB_HOOK}"
    rate_limit: 120
    events: [pull_request]
    filters:
      - {field: action, in: [opened, reopened]}
      - {field: pull_request.draft, in: [false, 0]}
    prompt: |
      Review pull request #{number}: {pull_request.title}

      {pull_request.body}
    deliver: log

  # DISABLED: script: hookline runs no scripts, and without this one every event would go through unchanged; say it with filters and keep
  # deliver: hookline has no telegram target, so results go to the log; an http target can pass them on
  deploys:
    enabled: false
    signature: any
    secret: "${WEBHOOK_SECRET}"
    rate_limit: 120
    prompt: "Deployed {service}"
    deliver_only: true
    deliver: log

  # created_at: left out; it had no effect in Hermes
  payments:
    description: "Agent-created subscription: payments"
    signature: generic
    secret: "${WEBHOOK_SECRET_PAYMENTS}"
    rate_limit: 120
    prompt: "A payment of $${AMOUNT} failed for {customer.name}"
    deliver: log
