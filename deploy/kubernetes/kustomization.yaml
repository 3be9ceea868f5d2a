# Coordinators, CPU workers and GPU workers. docs/clusters.md lists the secrets that they need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [server, worker, gpu-worker]
labels:
  - pairs: {app.kubernetes.io/name: gradgate}
    includeSelectors: true
