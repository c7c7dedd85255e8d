# Values for the official NATS chart: three nodes that fsync every write. Install it in hookline's
# namespace as the release `nats`, after making the token's Secret:
#
#   kubectl create secret generic hookline-nats --from-literal=token=$(openssl rand -hex 32)

config:
  cluster:
    enabled: true
    replicas: 3
  jetstream:
    enabled: true
    fileStore:
      # Below the volume, which also holds Raft's logs. Raise both with hookline's storeBytes.
      maxSize: 12Gi
      pvc:
        size: 16Gi
    merge:
      # Without this, a power cut loses events that hookline has accepted.
      sync_interval: always
  merge:
    authorization:
      token: << $TOKEN >>

container:
  image:
    tag: 2.15.3-alpine
  env:
    SECRET:
      valueFrom:
        secretKeyRef: {name: hookline-nats, key: token}
    # NATS parses a variable as config, and would take a token that starts with a digit for a number.
    TOKEN: '"$(SECRET)"'
    GOMEMLIMIT: 1700MiB
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 2Gi}
  merge:
    securityContext: &restricted
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}

reloader:
  merge:
    securityContext: *restricted

podTemplate:
  topologySpreadConstraints:
    # Two on one node would lose their quorum with it.
    kubernetes.io/hostname: {maxSkew: 1, whenUnsatisfiable: DoNotSchedule}
    topology.kubernetes.io/zone: {maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
  merge:
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}

service:
  ports:
    # hookline reads here that the broker fsyncs.
    monitor: {enabled: true}

natsBox:
  enabled: false

# The cluster and monitoring ports ask for no token, so this is their guard.
extraResources:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata:
      name: nats
    spec:
      podSelector: &nats
        matchLabels: {app.kubernetes.io/name: nats, app.kubernetes.io/instance: nats}
      policyTypes: [Ingress]
      ingress:
        - ports: [{port: 4222}, {port: 8222}]
          from: [{podSelector: {matchLabels: {app.kubernetes.io/name: hookline}}}]
        - ports: [{port: 6222}]
          from: [{podSelector: *nats}]
