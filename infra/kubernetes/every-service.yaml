# What kustomization.yaml adds to each of the six Deployments.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # Its variables, such as MENDFLOW_PORT, would be read as settings.
      enableServiceLinks: false
      # Longer than drain_seconds, so that effects in flight can end.
      terminationGracePeriodSeconds: 45
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: service
          image: mendflow
          envFrom: [{configMapRef: {name: mendflow}}]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          startupProbe: {httpGet: {path: /healthz, port: 8421}, failureThreshold: 30, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /healthz, port: 8421}, failureThreshold: 9}
          readinessProbe: {httpGet: {path: /readyz, port: 8421}, periodSeconds: 3}
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          volumeMounts:
            - {name: ca, mountPath: /tls}
            - {name: scratch, mountPath: /tmp, subPath: tmp}
            - {name: scratch, mountPath: /home/mendflow, subPath: home}
            # The monitor rebuilds its file from the streams.
            - {name: scratch, mountPath: /data, subPath: data}
      volumes:
        - {name: ca, secret: {secretName: nats-ca}}
        - {name: scratch, emptyDir: {}}
