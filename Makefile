PREFIX ?= /usr/local
BIN ?= bin
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
SOAK ?= 2m
SEED ?= 0
ISOLATION ?= auto
NETWORK ?= true
BATCH ?= 16
PHASE ?= all
JOBS ?= 2000
RUNS ?=
TRAFFIC_NETWORK ?= false
FUZZ ?= 30s
BENCH ?=
RACE ?= true
MYSQL ?= 8.4 9.6

BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X github.com/queuety-pool/queuety-pool/internal/command/version.stamp=$(VERSION)'
# The tests build and run the binaries, which Go's test cache cannot see.
TEST = go test -race=$(RACE) -count=1 -parallel $(AT_ONCE) -timeout 20m
AT_ONCE = 4
TAGS = host,wordpress,browser,cgroup,deploy,server
# Plugins run in a network namespace that has only loopback.
ON_LOOPBACK = PATH="$$PATH:/usr/sbin" unshare --net $$(test $$(id -u) = 0 || echo --map-current-user --keep-caps) \
	sh -c 'ip link set lo up && exec "$$@"' sh
GOLANGCI = .cache/tools/golangci-lint-v2.15.0
NFPM = .cache/tools/nfpm-v2.45.2
ACTIONLINT = .cache/tools/actionlint-v1.7.12
KUBERNETES = kubernetes-server kubernetes-node kubernetes-client etcd

# at-home expands a leading ~ or ~user, which sh and zsh leave as it is in PREFIX=~/.local.
at-home = $(if $(filter ~%,$(firstword $1)),$(call replace-tilde,$(firstword $(subst /, ,$1)),$1),$1)
replace-tilde = $(or $(wildcard $1),$(error $1 is no home directory))$(patsubst $1%,%,$2)

comma = ,
# Targets pick their end-to-end tests by file, so that no test is left out for its name.
files-tagged = $(shell cd test/e2e && grep -l '^//go:build .*$1' *_test.go)
# e2e runs the tests in the files $1, with the flags $2.
e2e = tests=$$(scripts/tests-in $1) && cd test && $(TEST) $2 -run "$$tests" ./e2e

# The parts of test-wordpress. The last has all that the others leave.
WORDPRESS_PARTS = $(addprefix test-wordpress-,actions cron network queuety)
wordpress-files = $(filter-out plugins_%,$(call files-tagged,wordpress))
actions-files = $(filter wordpress_action% sources_%,$(wordpress-files))
cron-files = $(filter wordpress_cron% wordpress_companion%,$(wordpress-files))
network-files = $(filter wordpress_network%,$(wordpress-files))
queuety-files = $(filter-out $(actions-files) $(cron-files) $(network-files),$(wordpress-files))

# The tests whose SQL the two servers are most likely to take differently.
sql-files = $(addsuffix _test.go,claiming commands finding fleet names retention schedules sources sources_control waiting) $(notdir $(wildcard test/e2e/migration*_test.go))

.PHONY: build install dist demo deps wordpress web guest queuety lint test test-page test-host test-wordpress $(WORDPRESS_PARTS) test-plugins \
	test-sql test-mysql test-cgroup test-package test-pod check-deploy fuzz soak bench clean

build:
	$(BUILD) -o '$(BIN)/' ./cmd/...

install: export TARGET = $(call at-home,$(DESTDIR))$(call at-home,$(PREFIX))
install: build
	install -D -m 755 -t "$$TARGET/bin" bin/queuety-pool bin/queuety-child
	bin/queuety-pool completion bash | install -D -m 644 /dev/stdin "$$TARGET/share/bash-completion/completions/queuety-pool"
	bin/queuety-pool completion zsh | install -D -m 644 /dev/stdin "$$TARGET/share/zsh/site-functions/_queuety-pool"
	bin/queuety-pool completion fish | install -D -m 644 /dev/stdin "$$TARGET/share/fish/vendor_completions.d/queuety-pool.fish"
	bin/queuety-pool manual "$$TARGET/share/man/man1"
	gzip -9nf "$$TARGET"/share/man/man1/queuety-pool*.1
	set -e; for unit in queuety-pool@.service queuety-pool-host.service; do \
		sed 's|=/usr/bin/|=$(call at-home,$(PREFIX))/bin/|' deploy/systemd/$$unit | install -D -m 644 /dev/stdin "$$TARGET/lib/systemd/system/$$unit"; \
	done
	install -d "$$TARGET/share/doc/queuety-pool"
	cp -R README.md CHANGELOG.md docs deploy examples "$$TARGET/share/doc/queuety-pool"

dist: $(NFPM)
	scripts/dist '$(VERSION)' $(NFPM)

demo: build wordpress
	@$(BUILD) -o .cache/demo/ ./examples/child
	@cd test && $(BUILD) -o ../.cache/demo/ ./demo
	@QUEUETY_WORDPRESS_DIR="$${QUEUETY_WORDPRESS_DIR:-$$PWD/.cache/wordpress/usr/share/wordpress}" .cache/demo/demo

deps:
	@scripts/need database php python compiler clock

wordpress: deps
	@scripts/need images
	@scripts/unpack-package wordpress .cache/wordpress

# Installing these packages would start their services.
web: deps
	@scripts/need web
	@set -e; for package in nginx nginx-common "$$(php -r 'printf("php%d.%d-fpm", PHP_MAJOR_VERSION, PHP_MINOR_VERSION);')"; do \
		scripts/unpack-package $$package .cache/web/$$package; \
	done

$(GOLANGCI):
	GOBIN='$(CURDIR)/.cache/tools' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
	mv .cache/tools/golangci-lint $@

$(NFPM):
	GOBIN='$(CURDIR)/.cache/tools' go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2
	mv .cache/tools/nfpm $@

$(ACTIONLINT):
	GOBIN='$(CURDIR)/.cache/tools' go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
	mv .cache/tools/actionlint $@

lint: $(GOLANGCI) $(ACTIONLINT)
	@scripts/need php linters
	go vet ./...
	$(GOLANGCI) run
	cd test && go vet -tags $(TAGS) ./... && go vet -tags guest ./cgroup
	cd test && ../$(GOLANGCI) run --build-tags $(TAGS) && ../$(GOLANGCI) run --build-tags guest ./cgroup
	phpcs
	shellcheck .ci/run scripts/* deploy/package/*-* examples/bars examples/handlers/nap test/cgroup/init
	flake8 --max-line-length=150 examples/handlers/checksum examples/handlers/words test/bench/*.py testdata/*.py
	$(ACTIONLINT) .github/workflows/*.yml

# Many of these mostly wait. Those on WordPress keep the processors busy, and gain nothing from more at once.
test: AT_ONCE = 6
test: deps
	$(TEST) ./...
	cd test && $(TEST) ./...
	@for commit in $$(cat testdata/releases); do git cat-file -e "$$commit^{commit}" 2>/dev/null || \
		echo "Left out: the tests against release $$commit, which is not in this checkout's git history."; done
	@echo 'Left out: the tests on real WordPress. Run make test-host, and with QUEUETY_PLUGIN_DIR set, make test-wordpress.'

test-page: wordpress
	@scripts/need browser
	@$(call e2e,$(call files-tagged,browser),-tags browser$(comma)host)

test-host: wordpress web
	cd test && $(TEST) -tags host ./host
	@$(call e2e,$(call files-tagged,host),-tags host -timeout 60m)

queuety:
	@test -n "$$QUEUETY_PLUGIN_DIR" || { echo 'Set QUEUETY_PLUGIN_DIR to a checkout of Queuety that has its autoloader.' >&2; exit 2; }

$(WORDPRESS_PARTS): test-wordpress-%: queuety wordpress web
	@test -z "$$QUEUETY_REDIS_CACHE_DIR" || scripts/need redis
	@echo $@; $(call e2e,$($*-files),-tags wordpress -timeout 60m)

test-wordpress: queuety
	@$(MAKE) --no-print-directory --jobs=1 --keep-going $(WORDPRESS_PARTS)
	@test -n "$$QUEUETY_WP_CLI" || echo 'Left out: the comparison with wp queuety work. Set QUEUETY_WP_CLI to that program.'
	@test -n "$$ACTION_SCHEDULER_DIR" || echo 'Left out: the real Action Scheduler, and the tests that its stand-in cannot carry. Set ACTION_SCHEDULER_DIR to a copy of it.'
	@test -n "$$WOOCOMMERCE_DIR$$QUEUETY_WOOCOMMERCE_DIR" || echo 'Left out: the shop. Set WOOCOMMERCE_DIR, on a WordPress that it supports.'
	@test -n "$$QUEUETY_REDIS_CACHE_DIR" || echo 'Left out: Redis. Set QUEUETY_REDIS_CACHE_DIR to the plugin Redis Object Cache.'
	@echo 'Left out: the comparison with wp-cron.php on a folder of plugins. Set QUEUETY_PLUGINS_DIR, and run make test-plugins.'

test-plugins: wordpress web
	@test -n "$$QUEUETY_PLUGINS_DIR" || { echo 'Set QUEUETY_PLUGINS_DIR to a folder of plugins, and QUEUETY_WORDPRESS_DIR to a WordPress that they support.' >&2; exit 2; }
	@scripts/need plugins
	cd test && go mod download && $(ON_LOOPBACK) go test -count=1 -timeout 60m -v -tags wordpress -run ^TestPlugins ./e2e

test-sql: wordpress
	@QUEUETY_TEST_MYSQLD=$$(scripts/find-mysql 8.4) && export QUEUETY_TEST_MYSQLD && $(call e2e,$(sql-files),-tags host)

test-mysql: deps
	set -e; servers=$$(scripts/find-mysql $(MYSQL)); cd test; for server in $$servers; do QUEUETY_TEST_MYSQLD=$$server $(TEST) ./e2e; done

test-cgroup: wordpress
	@scripts/need database guest
	@scripts/unpack-package "$$(apt-cache depends linux-image-amd64 | grep -om1 'linux-image-[0-9].*')" .cache/kernel
	go -C test test -count=1 -v -tags cgroup ./cgroup

guest: wordpress
	@scripts/need server
	@scripts/make-guest .cache/guest

test-package: guest $(NFPM)
	go -C test test -count=1 -v -timeout 60m -tags server -run Package ./server

test-pod: guest
	@scripts/need deploy
	@scripts/conda-tools .cache/deploy $(KUBERNETES) docker-compose supervisor
	go -C test test -count=1 -v -timeout 90m -tags server -run '$(if $(CLUSTER),Cluster,Pod)' ./server

check-deploy: deps $(NFPM)
	@scripts/need deploy
	@scripts/conda-tools .cache/deploy $(KUBERNETES) docker-compose supervisor
	@scripts/unpack-package prometheus .cache/prometheus
	PATH='$(CURDIR)/.cache/deploy/bin:$(CURDIR)/.cache/prometheus/usr/bin':"$$PATH" go -C test test -count=1 -v -tags deploy -run Deploy ./e2e

fuzz:
	set -e; for package in $$(grep -rl '^func Fuzz' internal | xargs dirname); do go test -run Fuzz -fuzz . -fuzztime $(FUZZ) ./$$package; done

soak: $(if $(filter faults,$(PHASE)),$(if $(QUEUETY_PLUGIN_DIR),wordpress),wordpress web)
	@scripts/need database clock $(if $(filter faults host,$(PHASE)),,redis)
	go -C test run ./soak -phase $(PHASE) -duration $(SOAK) -seed $(SEED) -isolation $(ISOLATION) -network=$(NETWORK) -batch $(BATCH) \
		-jobs $(JOBS) -runs '$(RUNS)' -traffic-network=$(TRAFFIC_NETWORK)

bench: wordpress web
	@test -z "$$QUEUETY_PLUGINS_DIR$$WOOCOMMERCE_DIR" || { scripts/need plugins && go -C test mod download; }
	$(if $(QUEUETY_PLUGINS_DIR)$(WOOCOMMERCE_DIR),$(ON_LOOPBACK)) go -C test run ./bench -only '$(BENCH)'

clean:
	rm -rf bin dist .cache
