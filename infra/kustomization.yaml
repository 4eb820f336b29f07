# infra/nats/make-secrets.sh infra/secrets && kubectl apply -k infra
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [kubernetes/nats.yaml, kubernetes/services.yaml]
# Name the image that you built from docker/Dockerfile here.
images: [{name: mendflow, newName: mendflow, newTag: latest}]
configMapGenerator:
  - {name: nats, files: [nats/nats.conf, nats/users.conf]}
  - name: mendflow
    literals:
      - MENDFLOW_NATS_URL=tls://nats-0.nats:4222,tls://nats-1.nats:4222,tls://nats-2.nats:4222
      - MENDFLOW_NATS_CA=/tls/ca.pem
      - MENDFLOW_REPLICAS=3
      - MENDFLOW_HOST=0.0.0.0
      - MENDFLOW_ALLOWED_HOSTS=monitor
secretGenerator:
  - {name: passwords, envs: [secrets/passwords.env]}
  - {name: nats-ca, files: [secrets/ca.pem]}
  - {name: nats-tls, files: [secrets/ca.pem, secrets/server.pem, secrets/server.key]}
patches:
  - {path: kubernetes/every-service.yaml, target: {kind: Deployment}}
