# Adds executors while runs queue. Apply it beside the rest if the cluster has KEDA, and a
# Prometheus that scrapes monitor:8420/metrics with the token.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: executor}
spec:
  scaleTargetRef: {name: executor}
  minReplicaCount: 2
  maxReplicaCount: 20
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus:9090
        query: sum(mendflow_open_runs{status=~"queued|running"})
        # Half of an executor's slots.
        threshold: "500"
