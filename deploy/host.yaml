# The sites of `queuety-pool host`. Copy this to /etc/queuety-pool/host.yaml, which only root may write. docs/host.md has the keys.
defaults:
  max-workers: 2
  # notify: mailto:ops@example.com

sites:
  # Each folder that matches and has a wp-load.php. A later entry outranks an earlier one.
  - path: /var/www/*/htdocs
  # - {path: /var/www/shop/htdocs, php: php8.4, max-workers: 6}
  # - {path: /var/www/staging/htdocs, skip: true}
