# A pool for a service without WordPress. Set the image and the secret here, or in an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../kubernetes/base
  - migrate.yaml

# deploy/Dockerfile, built on the image that has your worker program.
images:
  - name: queuety-pool
    newName: queuety-pool
    newTag: "1"

# The pool's variables, and those of your handlers. Keep the password out of git.
secretGenerator:
  - name: queuety-pool
    literals:
      - QUEUETY_DSN=mysql://app:replace-me@mysql:3306/app
      - QUEUETY_CHILD=/usr/local/bin/worker
