openapi: 3.1.0
info:
  title: hookline admin API
  version: "1"
  description: |
    What the `hookline` commands use. The operator's token may do everything, and the read-only token
    may GET. An answer of type `application/x-ndjson` has one object a line, and its schema describes one line.
servers:
  - url: http://127.0.0.1:8645
security:
  - token: []

paths:
  # ---- Dead letters: paths ----
  # ---- End of dead letters: paths ----

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  responses:
    Refusal:
      description: |
        400 for a bad request, 401 without a token, 403 for a change with the read-only token, 404, 409 and 413
        as usual, and 503 while the broker does not answer.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {type: string, description: The cause and the next step.}

  # Each operation has an operationId, a "200" and `default: {$ref: "#/components/responses/Refusal"}`.
  # A test checks real answers against these schemas, and refuses a property that they do not list.
  schemas:
    Time: {type: string, format: date-time}

    # ---- Dead letters: schemas ----
    # ---- End of dead letters: schemas ----
