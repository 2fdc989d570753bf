# A pool for a WordPress site. Set the image, the secret and the claim here, or in an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - base

# deploy/Dockerfile, built on the image that has your site.
images:
  - name: queuety-pool
    newName: queuety-pool
    newTag: "1"

# The pool's variables, and what the site's wp-config.php reads. Keep the password out of git.
secretGenerator:
  - name: queuety-pool
    literals:
      - QUEUETY_SOURCES=all
      - WORDPRESS_DB_HOST=mysql
      - WORDPRESS_DB_NAME=wordpress
      - WORDPRESS_DB_USER=wordpress
      - WORDPRESS_DB_PASSWORD=replace-me

patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: queuety-pool
      spec:
        template:
          spec:
            containers:
              - name: pool
                workingDir: /var/www/html
                volumeMounts:
                  # Mount it where the web server's pods do. If it holds the whole site, that is /var/www/html.
                  - name: site
                    mountPath: /var/www/html/wp-content/uploads
            volumes:
              # The web server's own claim, so that each sees the other's files.
              - name: site
                persistentVolumeClaim:
                  claimName: wordpress-uploads
