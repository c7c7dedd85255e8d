# A workflow tool, such as n8n, hands over a ticket, and gets a draft reply back at its own webhook.
# It signs its requests as HMAC V2 or Standard Webhooks.

models:
  default:
    base_url: ${OPENAI_BASE_URL}      # any OpenAI-compatible server, such as http://127.0.0.1:11434/v1
    api_key: ${OPENAI_API_KEY}        # leave it out for a server that asks for none
    model: ${OPENAI_MODEL}

targets:
  workflow:
    type: http
    url: ${CALLBACK_URL}
    secret: ${CALLBACK_SECRET}

routes:
  support-triage:
    secret: ${TRIAGE_SECRET}
    rate_limit: 600                   # a generic sender gets 30 a minute by default
    schema:                           # anything else gets 422, with the cause
      type: object
      required: [application_key, subject, message]
      properties:
        application_key: {type: string, minLength: 1}
        subject: {type: string}
        message: {type: string}
    dedupe_key: "{application_key}"   # a workflow that runs twice costs one answer
    redact: [customer.email]
    system: You triage support tickets.
    prompt: |
      Rate this ticket as low or high severity, say why in one line, and draft a reply.

      Subject: {subject}

      {message:8000}
    output_schema:                    # the workflow gets this as `output`, and never anything else
      type: object
      required: [severity, reason, reply]
      additionalProperties: false
      properties:
        severity: {type: string, enum: [low, high]}
        reason: {type: string}
        reply: {type: string}
    deliver: workflow
    on_failure: log
