# KEDA asks for one worker per `lagCount` unread messages in the consumer group `workers`. It runs in
# its own namespace, so the secret's `address` must be Redis's full name. To adapt this to:
# - another model: replace `default` in the streams' names, and set STREAMNB_MODEL in both Deployments.
# - `partitions = N`: repeat the `classify` trigger, with a new name, for {default:1} and so on. Divide
#   each `lagCount` by N, since triggers are not summed.
# - Cluster, Sentinel, RabbitMQ or Kafka: use KEDA's redis-cluster-streams, redis-sentinel-streams, or
#   that broker's scaler.
# - an ACL user for KEDA: allow INFO, XINFO GROUPS and XLEN.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: streamnb-redis
spec:
  secretTargetRef:
    - {parameter: address, name: streamnb-redis, key: address}
    - {parameter: password, name: streamnb-redis, key: password}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: streamnb-worker
spec:
  scaleTargetRef: {name: streamnb-worker}
  # Lag leaves out what a dead worker held, so with no worker left those messages would wait.
  minReplicaCount: 1
  maxReplicaCount: 16
  triggers:
    - type: redis-streams
      name: classify
      authenticationRef: {name: streamnb-redis}
      metadata:
        stream: "streamnb:{default:0}:classify"
        consumerGroup: workers
        lagCount: "20000"
        activationLagCount: "0"
    # One worker learns at a time, so a full learn queue asks for just two: one is left to classify.
    - type: redis-streams
      name: learn
      authenticationRef: {name: streamnb-redis}
      metadata:
        stream: "streamnb:{default:0}:learn"
        consumerGroup: workers
        lagCount: "500000"
        activationLagCount: "0"
