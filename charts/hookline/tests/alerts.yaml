# For `promtool test rules`, beside the rendered rules of the release hookline in the namespace hooks.
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: a short outage, a pause, an approval and trimming wake nobody
    interval: 1m
    input_series:
      - {series: 'hookline_ready{namespace="hooks",job="hookline",roles="ingress",component="ingress",pod="a"}', values: '1x30'}
      - {series: 'hookline_census_up{namespace="hooks",job="hookline"}', values: '1x30'}
      - {series: 'hookline_ready{namespace="hooks",job="hookline",roles="ingress",component="ingress",pod="b"}', values: '1x25 0x5'}
      - {series: 'hookline_webhook_requests_total{namespace="hooks",job="hookline",route="a",outcome="accepted"}', values: '0+100x30'}
      - {series: 'hookline_webhook_requests_total{namespace="hooks",job="hookline",route="a",outcome="unavailable"}', values: '0x26 40x3'}
      - {series: 'hookline_webhook_requests_total{namespace="hooks",job="hookline",route="a",outcome="bad_signature"}', values: '0+5x30'}
      - {series: 'hookline_backlog_oldest_age_seconds{namespace="hooks",job="hookline",route="paused",stage="run"}', values: '2000x30'}
      - {series: 'hookline_backlog_jobs{namespace="hooks",job="hookline",route="paused",stage="run",state="queued"}', values: '9x30'}
      - {series: 'hookline_waiting{namespace="hooks",job="hookline",route="paused",stage="run",reason="paused"}', values: '1x30'}
      - {series: 'hookline_paused_seconds{namespace="hooks",job="hookline",kind="route",name="paused"}', values: '2000x30'}
      - {series: 'hookline_backlog_oldest_age_seconds{namespace="hooks",job="hookline",route="reviewed",stage="run"}', values: '2000x30'}
      - {series: 'hookline_backlog_jobs{namespace="hooks",job="hookline",route="reviewed",stage="run",state="parked"}', values: '1x30'}
      - {series: 'hookline_backlog_jobs{namespace="hooks",job="hookline",route="reviewed",stage="run",state="queued"}', values: '0x30'}
      - {series: 'hookline_held_seconds{namespace="hooks",job="hookline",kind="model",name="default",cause="throttled"}', values: '20x30'}
      - {series: 'hookline_dead_letters{namespace="hooks",job="hookline",route="a",stage="run"}', values: '0x30'}
      - {series: 'hookline_store_used_bytes{namespace="hooks",job="hookline",route="a"}', values: '76x30'}
      - {series: 'hookline_store_left_bytes{namespace="hooks",job="hookline",route="a"}', values: '24x30'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: the broker is away
    interval: 1m
    input_series:
      - {series: 'hookline_ready{namespace="hooks",job="hookline",roles="ingress",component="ingress",pod="a"}', values: '0x30'}
      - {series: 'hookline_census_up{namespace="hooks",job="hookline"}', values: '0x30'}
      - {series: 'hookline_webhook_requests_total{namespace="hooks",job="hookline",route="a",outcome="unavailable"}', values: '0+9x30'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="HooklineIngressDown"}', value: 1}
          - {labels: '{alertname="HooklinePodNotReady"}', value: 1}
          - {labels: '{alertname="HooklineBacklogUnknown"}', value: 1}
          - {labels: '{alertname="HooklineRefusingEvents"}', value: 1}

  - name: nothing is scraped
    interval: 1m
    input_series:
      - {series: 'up{namespace="hooks",job="hookline",component="ingress",pod="a"}', values: '0x30'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="HooklineIngressDown"}', value: 1}
          - {labels: '{alertname="HooklinePodNotReady"}', value: 1}
          - {labels: '{alertname="HooklineBacklogUnknown"}', value: 1}

  - name: the senders have trouble
    interval: 1m
    input_series:
      - {series: 'hookline_ready{namespace="hooks",job="hookline",roles="ingress",component="ingress",pod="a"}', values: '1x30'}
      - {series: 'hookline_census_up{namespace="hooks",job="hookline"}', values: '1x30'}
      - {series: 'hookline_webhook_requests_total{namespace="hooks",job="hookline",route="a",outcome="rate_limited"}', values: '0+9x30'}
      - {series: 'hookline_webhook_requests_total{namespace="hooks",job="hookline",route="b",outcome="bad_signature"}', values: '0+9x30'}
      - {series: 'hookline_webhook_requests_total{namespace="hooks",job="hookline",route="b",outcome="accepted"}', values: '0+1x30'}
      - {series: 'hookline_kafka_up{namespace="hooks",job="hookline",route="c"}', values: '0x30'}
      - {series: 'hookline_kafka_lost_offsets_total{namespace="hooks",job="hookline",route="c"}', values: '0x20 7x10'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="HooklineRateLimited"}', value: 1}
          - {labels: '{alertname="HooklineSignaturesFailing"}', value: 1}
          - {labels: '{alertname="HooklineKafkaDown"}', value: 1}
          - {labels: '{alertname="HooklineKafkaRecordsLost"}', value: 1}

  - name: work piles up, and two admin pods make one alert
    interval: 1m
    input_series:
      - {series: 'hookline_ready{namespace="hooks",job="hookline",roles="ingress",component="ingress",pod="a"}', values: '1x30'}
      - {series: 'hookline_census_up{namespace="hooks",job="hookline"}', values: '1x30'}
      - {series: 'hookline_waiting{namespace="hooks",job="hookline",route="a",stage="run",reason="unserved"}', values: '1x30'}
      - {series: 'hookline_waiting{namespace="hooks",job="hookline",route="b",stage="run",reason="budget"}', values: '1x30'}
      - {series: 'hookline_backlog_oldest_age_seconds{namespace="hooks",job="hookline",route="a",stage="run"}', values: '0+60x30'}
      - {series: 'hookline_backlog_jobs{namespace="hooks",job="hookline",route="a",stage="run",state="queued"}', values: '9x30'}
      - {series: 'hookline_held_seconds{namespace="hooks",job="hookline",kind="target",name="chat",cause="credentials"}', values: '0+60x30'}
      - {series: 'hookline_paused_seconds{namespace="hooks",job="hookline",kind="route",name="c"}', values: '15000x30'}
      - {series: 'hookline_dead_letters{namespace="hooks",job="hookline",route="a",stage="run",pod="a"}', values: '3x30'}
      - {series: 'hookline_dead_letters{namespace="hooks",job="hookline",route="a",stage="run",pod="b"}', values: '3x30'}
      - {series: 'hookline_store_used_bytes{namespace="hooks",job="hookline",route="a"}', values: '90x30'}
      - {series: 'hookline_store_left_bytes{namespace="hooks",job="hookline",route="a"}', values: '10x30'}
      - {series: 'hookline_dead_letters_used_bytes{namespace="hooks",job="hookline",route="a"}', values: '85x30'}
      - {series: 'hookline_dead_letters_left_bytes{namespace="hooks",job="hookline",route="a"}', values: '15x30'}
      - {series: 'hookline_config_loaded{namespace="hooks",job="hookline",component="worker"}', values: '0x30'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="HooklineUnserved"}', value: 1}
          - {labels: '{alertname="HooklineBudgetSpent"}', value: 1}
          - {labels: '{alertname="HooklineBacklogOld"}', value: 1}
          - {labels: '{alertname="HooklineServiceHeld"}', value: 1}
          - {labels: '{alertname="HooklineLeftPaused"}', value: 1}
          - {labels: '{alertname="HooklineDeadLetters"}', value: 1}
          - {labels: '{alertname="HooklineStoreFilling"}', value: 1}
          - {labels: '{alertname="HooklineDeadLettersFilling"}', value: 1}
          - {labels: '{alertname="HooklineConfigRejected"}', value: 1}

  - name: a new pod finds records lost before its first scrape, and the alert ends after an hour
    interval: 1m
    input_series:
      - {series: 'hookline_kafka_lost_offsets_total{namespace="hooks",job="hookline",route="a"}', values: '_x10 7x80'}
      - {series: 'hookline_kafka_lost_offsets_total{namespace="hooks",job="hookline",route="b"}', values: '_x10 0x80'}
    promql_expr_test:
      - expr: count by (route) (ALERTS{alertname="HooklineKafkaRecordsLost",alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{route="a"}', value: 1}
      - expr: count by (route) (ALERTS{alertname="HooklineKafkaRecordsLost",alertstate="firing"})
        eval_time: 80m
        exp_samples: []
