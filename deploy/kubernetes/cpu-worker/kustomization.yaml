apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../worker]
nameSuffix: -cpu
labels:
  - pairs: {app.kubernetes.io/component: cpu-worker}
    includeSelectors: true
