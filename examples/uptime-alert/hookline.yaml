# Uptime Kuma's up and down notices, passed on as one line each. It needs no model.
# In Kuma, add a Webhook notification for https://YOUR_HOST/webhooks/uptime-alert, with the
# additional header {"Authorization": "Bearer THE_TOKEN"}.

routes:
  uptime-alert:
    signature: bearer
    secret: ${UPTIME_TOKEN}
    events: [down, up]                # Kuma's Test button sends neither, and is ignored
    keep: [monitor.id, monitor.name, heartbeat.msg, heartbeat.time]
    order_key: "{monitor.id}"         # a monitor's "up" never overtakes its "down"
    deliver_only: true
    prompt: "{monitor.name} is {event_type} since {heartbeat.time}: {heartbeat.msg}"
    deliver: log
