# The .deb and the .rpm. scripts/dist lays their files out under $ROOT with make install.
name: queuety-pool
arch: ${GOARCH}
version: ${PACKAGE_VERSION}
version_schema: none
release: "1"
section: web
priority: optional
maintainer: The queuety-pool project
description: |
  Background worker for WordPress, and for job queues in MySQL
  It runs WP-Cron's events, Action Scheduler's actions, Queuety's jobs, and Go and
  executable handlers, in a pool of processes that grows and shrinks with the backlog.
# Only suggested, since a server has the PHP of its sites already, and another version could become the default.
suggests:
  - php-cli
contents:
  - {src: "${ROOT}/usr/bin/*", dst: /usr/bin/, expand: true}
  - {src: "${ROOT}/usr/lib/systemd/system/*", dst: /usr/lib/systemd/system/, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/*", dst: /usr/share/man/man1/, expand: true}
  - {src: "${ROOT}/usr/share/doc/queuety-pool", dst: /usr/share/doc/queuety-pool, type: tree, expand: true}
  - {src: "${ROOT}/usr/share/bash-completion/completions/*", dst: /usr/share/bash-completion/completions/, expand: true}
  - {src: "${ROOT}/usr/share/fish/vendor_completions.d/*", dst: /usr/share/fish/vendor_completions.d/, expand: true}
  - {src: "${ROOT}/usr/share/zsh/site-functions/*", dst: /usr/share/zsh/site-functions/, expand: true, packager: rpm}
  - {src: "${ROOT}/usr/share/zsh/site-functions/*", dst: /usr/share/zsh/vendor-completions/, expand: true, packager: deb}
scripts:
  postinstall: deploy/package/after-install
  preremove: deploy/package/before-remove
  postremove: deploy/package/after-remove
