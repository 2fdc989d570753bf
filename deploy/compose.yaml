# WordPress, its database and a pool. Start the first two, install the site
# at http://localhost:8080, and then start the pool:
#   export DB_PASSWORD=...
#   docker compose up -d wordpress
#   docker compose up -d pool
# It builds the pool from the source above this folder, so use it in a checkout or the release's archive.
name: queuety

x-database: &database
  WORDPRESS_DB_HOST: db
  WORDPRESS_DB_NAME: wordpress
  WORDPRESS_DB_USER: wordpress
  WORDPRESS_DB_PASSWORD: ${DB_PASSWORD:?choose a password for the database}

x-site: &site
  volumes:
    - site:/var/www/html
  depends_on:
    - db
  restart: unless-stopped

services:
  db:
    image: mariadb:11.4
    environment:
      MARIADB_DATABASE: wordpress
      MARIADB_USER: wordpress
      MARIADB_PASSWORD: ${DB_PASSWORD:?choose a password for the database}
      MARIADB_RANDOM_ROOT_PASSWORD: "1"
    volumes:
      - db:/var/lib/mysql
    restart: unless-stopped

  wordpress:
    <<: *site
    image: wordpress:php8.3-apache
    environment:
      <<: *database
    ports:
      - 127.0.0.1:8080:80

  pool:
    <<: *site
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    working_dir: /var/www/html
    environment:
      <<: *database
      QUEUETY_SOURCES: all
      # Other QUEUETY_ variables that you add here outrank these.
      QUEUETY_DEFAULT: min-workers=2 max-workers=6
    # An hour for an action or event, five minutes for its shutdown hooks, and time to spare.
    stop_grace_period: 4000s
    mem_limit: 1296m
    read_only: true
    tmpfs:
      - /tmp
    ports:
      - 127.0.0.1:9090:9090

volumes:
  db:
  site:
