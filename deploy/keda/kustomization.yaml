apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../kubernetes
  - scaled-object.yaml

# KEDA owns the number of pods, so an apply must not reset it.
patches:
  - target:
      kind: Deployment
    patch: |
      - op: remove
        path: /spec/replicas
