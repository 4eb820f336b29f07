apiVersion: v1
kind: Service
metadata: {name: monitor}
spec:
  selector: {app: monitor}
  ports: [{name: http, port: 8420}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: planner}
spec:
  replicas: 2
  selector: {matchLabels: {app: planner}}
  template:
    metadata: {labels: {app: planner}}
    spec:
      containers:
        - name: service
          args: [serve, planner, --probe-port, "8421"]
          env:
            - {name: MENDFLOW_NATS_USER, value: planner}
            - {name: MENDFLOW_NATS_PASSWORD, valueFrom: {secretKeyRef: {name: passwords, key: PLANNER_PASSWORD}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: executor}
spec:
  replicas: 2
  selector: {matchLabels: {app: executor}}
  template:
    metadata: {labels: {app: executor}}
    spec:
      containers:
        - name: service
          args: [serve, executor, --probe-port, "8421"]
          env:
            - {name: MENDFLOW_NATS_USER, value: executor}
            - {name: MENDFLOW_NATS_PASSWORD, valueFrom: {secretKeyRef: {name: passwords, key: EXECUTOR_PASSWORD}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: monitor}
spec:
  replicas: 1
  selector: {matchLabels: {app: monitor}}
  template:
    metadata: {labels: {app: monitor}}
    spec:
      containers:
        - name: service
          args: [serve, monitor, --probe-port, "8421"]
          env:
            - {name: MENDFLOW_NATS_USER, value: monitor}
            - {name: MENDFLOW_NATS_PASSWORD, valueFrom: {secretKeyRef: {name: passwords, key: MONITOR_PASSWORD}}}
            - {name: MENDFLOW_TOKEN, valueFrom: {secretKeyRef: {name: passwords, key: MENDFLOW_TOKEN}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: diagnoser}
spec:
  replicas: 1
  selector: {matchLabels: {app: diagnoser}}
  template:
    metadata: {labels: {app: diagnoser}}
    spec:
      containers:
        - name: service
          args: [serve, diagnoser, --probe-port, "8421"]
          env:
            - {name: MENDFLOW_NATS_USER, value: diagnoser}
            - {name: MENDFLOW_NATS_PASSWORD, valueFrom: {secretKeyRef: {name: passwords, key: DIAGNOSER_PASSWORD}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: repairer}
spec:
  replicas: 1
  selector: {matchLabels: {app: repairer}}
  template:
    metadata: {labels: {app: repairer}}
    spec:
      containers:
        - name: service
          args: [serve, repairer, --probe-port, "8421"]
          env:
            - {name: MENDFLOW_NATS_USER, value: repairer}
            - {name: MENDFLOW_NATS_PASSWORD, valueFrom: {secretKeyRef: {name: passwords, key: REPAIRER_PASSWORD}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: optimizer}
spec:
  replicas: 1
  selector: {matchLabels: {app: optimizer}}
  template:
    metadata: {labels: {app: optimizer}}
    spec:
      containers:
        - name: service
          args: [serve, optimizer, --probe-port, "8421"]
          env:
            - {name: MENDFLOW_NATS_USER, value: optimizer}
            - {name: MENDFLOW_NATS_PASSWORD, valueFrom: {secretKeyRef: {name: passwords, key: OPTIMIZER_PASSWORD}}}
