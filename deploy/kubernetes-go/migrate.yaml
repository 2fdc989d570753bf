# Creates the tables, without which the pool's pods exit. It is no init container, because
# it fails beside pools of an earlier release, and would then hold up their rolling update.
apiVersion: batch/v1
kind: Job
metadata:
  name: queuety-pool-migrate
spec:
  # A job cannot be changed, so it must be gone before the next apply.
  ttlSecondsAfterFinished: 0
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 33
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: migrate
          image: queuety-pool
          args: ["migrate"]
          envFrom:
            - secretRef:
                name: queuety-pool
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: ["ALL"]
