# Production changes are read from one Kafka topic, and a verdict on each is written to another.
# The route has no secret, and so no webhook address. To try it:
#   jq -c . payload.json | kcat -b BROKER -P -t changes
#   kcat -b BROKER -C -t change-verdicts

x-cluster: &cluster
  brokers: ["127.0.0.1:9092"]
  # tls: on
  # sasl: {mechanism: scram-sha-512, username: hookline, password: "${KAFKA_PASSWORD}"}

models:
  default:
    base_url: ${OPENAI_BASE_URL}      # any OpenAI-compatible server, such as http://127.0.0.1:11434/v1
    api_key: ${OPENAI_API_KEY}        # leave it out for a server that asks for none
    model: ${OPENAI_MODEL}

targets:
  verdicts:
    <<: *cluster
    type: kafka
    topic: change-verdicts
    key: "{service}"                  # a field of the answer

routes:
  change-audit:
    kafka:
      <<: *cluster
      topics: [changes]
    events: [change.applied]
    filters: [{field: environment, equals: production}]
    dedupe_key: change_id             # a producer's retry is a new record, but the same change
    keep: [service, summary, diff]
    prompt: |
      Is this change to {service} risky? {summary}

      {diff:20000}
    output_schema:
      type: object
      required: [service, risk, reason]
      properties: {service: {type: string}, risk: {enum: [low, high]}, reason: {type: string}}
    deliver: verdicts
