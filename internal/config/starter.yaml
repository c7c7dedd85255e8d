## hookline.yaml. `hookline check` validates it, and a running server reloads it when it changes.
## ${NAME} reads an environment variable and ${file:PATH} a file, so no secret has to be here.
## To switch an example on, remove the one "# " before each of its lines.

## Any OpenAI-compatible server. A route that names no model uses `default`.
# models:
#   default:
#     base_url: http://127.0.0.1:11434/v1   # Ollama; leave it out for OpenAI
#     api_key: ${MODEL_KEY}                 # leave it out for a server that asks for none
#     model: qwen3

## What a model may call. A route has no tools unless it lists them.
# tools:
#   code:
#     type: github                          # or files, http, mcp
#     token: ${GITHUB_TOKEN}
#     repositories: [acme/shop]

## Where results go. The target `log` needs no entry.
# targets:
#   callback:
#     type: http
#     url: http://127.0.0.1:5678/webhook/triage
#     secret: ${CALLBACK_SECRET}            # signs each request as Standard Webhooks

## Each route is an address: POST /webhooks/NAME.
## A route that names no secret checks signatures with WEBHOOK_SECRET.
routes:
  ## This one needs no model: its prompt is the message. Try it with `hookline webhook test hello`.
  hello:
    deliver_only: true
    prompt: "Received an event of type {event_type}: {__raw__}"
    deliver: log

  ## This one lets the model above use the tools above, and posts the answer to the target above.
  # triage:
  #   signature: github                     # the kind of sender; generic by default
  #   secret: ${GITHUB_WEBHOOK_SECRET}
  #   events: [issues]
  #   filters:
  #     - {field: action, equals: opened}
  #   prompt: |
  #     Suggest a label and a first reply for this issue in {repository.full_name}.
  #     Title: {issue.title}
  #     Text: {issue.body}
  #   tools: [code]
  #   output_schema:                        # an answer that does not fit is never delivered
  #     type: object
  #     required: [label, reply]
  #     properties: {label: {type: string}, reply: {type: string}}
  #   budget: {day: {tokens: 2_000_000}}    # 50 million by default
  #   review: true                          # each answer waits for `hookline approvals approve`
  #   deliver: callback
