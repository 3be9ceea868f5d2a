apiVersion: apps/v1
kind: Deployment
metadata:
  name: gradgate-server
spec:
  replicas: 2
  template:
    spec:
      automountServiceAccountToken: false
      # The service's own variables would be called GRADGATE_PORT and the like.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: gradgate
          args: [server, "--listen=0.0.0.0:7430", "--http=0.0.0.0:7431", --tls=/etc/gradgate/tls]
          env:
            - name: GRADGATE_STORE
              valueFrom: {secretKeyRef: {name: gradgate-server, key: store}}
            - {name: GRADGATE_TOKEN_FILE, value: /etc/gradgate/tls/token}
          ports:
            - {name: grpc, containerPort: 7430}
            - {name: https, containerPort: 7431}
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            initialDelaySeconds: 30
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /etc/gradgate/tls, readOnly: true}
            - {name: scratch, mountPath: /home/gradgate, subPath: home}
            - {name: scratch, mountPath: /tmp, subPath: tmp}
      volumes:
        - name: secrets
          secret: {secretName: gradgate-server, defaultMode: 288} # 0440
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: gradgate
spec:
  ports:
    - {name: grpc, port: 7430, targetPort: grpc}
    - {name: https, port: 7431, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gradgate-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: server}
