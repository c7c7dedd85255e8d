# A checklist for each new dispute of 50.00 or more, with no customer data stored.
# In Stripe, add the endpoint https://YOUR_HOST/webhooks/stripe-dispute for charge.dispute.created.

models:
  default:
    base_url: ${OPENAI_BASE_URL}      # any OpenAI-compatible server, such as http://127.0.0.1:11434/v1
    api_key: ${OPENAI_API_KEY}        # leave it out for a server that asks for none
    model: ${OPENAI_MODEL}

routes:
  stripe-dispute:
    signature: stripe
    secret: ${STRIPE_WEBHOOK_SECRET}  # the endpoint's whsec_ signing secret
    events: [charge.dispute.created]
    filters:
      - {field: data.object.amount, gte: 5000}
    dedupe_key: "{data.object.id}"    # one run for a dispute, however many events name it
    keep:                             # the rest, with the customer's name and address, is never stored
      - data.object.id
      - data.object.charge
      - data.object.amount
      - data.object.currency
      - data.object.reason
      - data.object.evidence_details.due_by
    prompt: |
      List the evidence that we should gather to answer this dispute, the strongest first.

      Dispute {data.object.id} on charge {data.object.charge}
      Reason: {data.object.reason}
      Amount: {data.object.amount}, in the smallest unit of {data.object.currency}
      Due, in Unix time: {data.object.evidence_details.due_by}
    deliver: log
