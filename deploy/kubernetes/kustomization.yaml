apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - disruption-budget.yaml

# deploy/Dockerfile, built on an image that has your site in /var/www/html.
images:
  - name: queuety-pool
    newName: queuety-pool
    newTag: "1"

# What the site's wp-config.php reads. Replace these in an overlay, and keep the password out of git.
secretGenerator:
  - name: queuety-pool
    literals:
      - WORDPRESS_DB_HOST=mysql
      - WORDPRESS_DB_NAME=wordpress
      - WORDPRESS_DB_USER=wordpress
      - WORDPRESS_DB_PASSWORD=replace-me
