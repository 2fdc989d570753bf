apiVersion: apps/v1
kind: Deployment
metadata:
  name: queuety-pool
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: queuety-pool
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: queuety-pool
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      # An hour for an action or event, five minutes for its shutdown hooks, and time to spare.
      # The preStop hook spends from the same period.
      terminationGracePeriodSeconds: 4000
      automountServiceAccountToken: false
      # A Service named queuety-something would otherwise set QUEUETY_ variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 33
        runAsGroup: 33
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: pool
          image: queuety-pool
          env:
            # Other QUEUETY_ variables, such as those of the secret, outrank these.
            - name: QUEUETY_DEFAULT
              value: min-workers=2 max-workers=6
            - name: QUEUETY_CONTROL
              value: /tmp/queuety-pool.sock
            - name: QUEUETY_LISTEN
              value: ":9090"
          envFrom:
            - secretRef:
                name: queuety-pool
          ports:
            - name: http
              containerPort: 9090
          lifecycle:
            preStop:
              exec:
                command: ["/usr/local/bin/queuety-pool", "drain"]
          # Only five minutes without one answer restart the pool. On a starved node a sound
          # pool misses probes too, and a restart would add its boot to the load.
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 30
            timeoutSeconds: 15
            failureThreshold: 11
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 15
          resources:
            # Six PHP workers at the default settings, by the rule in docs/resources.md.
            requests:
              cpu: 500m
              memory: 1296Mi
            limits:
              memory: 1296Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: ["ALL"]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}
