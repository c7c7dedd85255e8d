apiVersion: v2
name: hookline
description: Turns signed webhooks into agent runs, and delivers their results
type: application
version: 0.1.0
appVersion: 0.1.0
# The ingress pods' preStop sleep needs 1.30, since the image has no shell.
kubeVersion: ">=1.30.0-0"
home: https://github.com/hookline/hookline
keywords: [webhooks, agents, nats]
