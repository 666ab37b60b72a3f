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
