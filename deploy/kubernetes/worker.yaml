# The secret `dupstream` must hold DUPSTREAM_STORE and DUPSTREAM_HTTP_TOKEN.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dupstream
spec:
  replicas: 2  # they take turns, so the second is for failover
  selector:
    matchLabels: {app.kubernetes.io/name: dupstream}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dupstream}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # their variables would begin with DUPSTREAM_
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: dupstream
          args: [worker]
          envFrom:
            - configMapRef: {name: dupstream}
            - secretRef: {name: dupstream}
          ports:
            - {name: http, containerPort: 6066}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:  # it waits out an outage by itself, so only a process that hangs is restarted
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: dupstream
spec:
  selector: {app.kubernetes.io/name: dupstream}
  ports:
    - {name: http, port: 6066, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: dupstream
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: dupstream}
