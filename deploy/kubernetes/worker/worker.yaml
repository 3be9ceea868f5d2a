apiVersion: apps/v1
kind: Deployment
metadata:
  name: gradgate-worker
spec:
  template:
    spec:
      # Users' code runs here.
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than --drain-timeout.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: gradgate
          args: [worker, "--server=gradgate:7430", --slots=4, --drain-timeout=75s, --memory-limit=3GiB]
          env:
            - {name: GRADGATE_CA, value: /etc/gradgate/ca.pem}
            - {name: GRADGATE_TOKEN_FILE, value: /etc/gradgate/token}
            # A worker would otherwise share out all the node's cores among its slots.
            - {name: OMP_NUM_THREADS, value: "1"}
          # Whole cores, and requests equal to limits, so that the CPU manager can pin them.
          resources:
            limits: {cpu: "4", memory: 16Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /etc/gradgate, readOnly: true}
            - {name: scratch, mountPath: /home/gradgate, subPath: home}
            - {name: scratch, mountPath: /tmp, subPath: tmp}
      volumes:
        - name: secrets
          secret: {secretName: gradgate-worker, defaultMode: 288} # 0440
        - name: scratch
          emptyDir: {}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gradgate-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gradgate-worker}
  minReplicas: 1
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric:
          name: gradgate_jobs
          selector:
            matchLabels: {device: cpu}
        target: {type: AverageValue, averageValue: "50"}
