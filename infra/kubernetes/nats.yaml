apiVersion: v1
kind: Service
metadata: {name: nats}
spec:
  clusterIP: None
  # The servers must find one another before any of them is ready.
  publishNotReadyAddresses: true
  selector: {app: nats}
  ports: [{name: client, port: 4222}, {name: cluster, port: 6222}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: nats}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: nats}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: nats}
spec:
  serviceName: nats
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: nats}}
  template:
    metadata: {labels: {app: nats}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: nats}}
      containers:
        - name: nats
          image: nats:2.10-alpine
          args: [--config, /etc/nats/nats.conf]
          envFrom: [{secretRef: {name: passwords}}]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NODE_LISTEN, value: "0.0.0.0:4222"}
            - {name: NODE_CLUSTER, value: "0.0.0.0:6222"}
            - {name: NODE_PROBES, value: "0.0.0.0:8222"}
            - {name: NODE_STORE, value: /data}
            - {name: ROUTE_1, value: "nats://nats-0.nats:6222"}
            - {name: ROUTE_2, value: "nats://nats-1.nats:6222"}
            - {name: ROUTE_3, value: "nats://nats-2.nats:6222"}
            - {name: TLS_CA, value: /tls/ca.pem}
            - {name: TLS_CERT, value: /tls/server.pem}
            - {name: TLS_KEY, value: /tls/server.key}
            # Over all three copies, and below the size of the three volumes.
            - {name: STORE_LIMIT, value: 30GB}
          readinessProbe: {httpGet: {path: /healthz, port: 8222}}
          livenessProbe: {httpGet: {path: "/healthz?js-enabled-only=true", port: 8222}, failureThreshold: 12}
          resources: {requests: {cpu: 500m, memory: 512Mi}}
          volumeMounts:
            - {name: config, mountPath: /etc/nats}
            - {name: tls, mountPath: /tls}
            - {name: data, mountPath: /data}
      volumes:
        - {name: config, configMap: {name: nats}}
        - {name: tls, secret: {secretName: nats-tls}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}
