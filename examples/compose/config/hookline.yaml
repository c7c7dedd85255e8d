# Every container reloads this file when it changes.
routes:
  hello:
    deliver_only: true
    prompt: "Received an event of type {event_type}: {__raw__}"
    deliver: log
