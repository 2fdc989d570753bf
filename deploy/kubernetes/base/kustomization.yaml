# What a site and a Go service have in common. Each adds the secret queuety-pool.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - disruption-budget.yaml
