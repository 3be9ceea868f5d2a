apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [server.yaml]
labels:
  - pairs: {app.kubernetes.io/component: server}
    includeSelectors: true
