# Targets install any missing programs that they require. `make help` lists the targets.

REQUIRE  := deploy/require-programs.sh
LINTER   := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
TAGS     := brokers,dist,helm,postgres,speccheck,svixnpm,upgrade
# Tests with large dependencies are separate modules, to keep those out of the root go.mod.
MODULES  := . $(patsubst %/go.mod,%,$(wildcard test/*/go.mod))
# RACE=-race enables the race detector, as .ci/run does. It needs a C compiler, and makes the tests much slower.
RACE     ?=
# Packages with a test file whose build tag is "postgres".
POSTGRES_PACKAGES = $(sort $(dir $(shell grep -rl --include='*_test.go' '^//go:build postgres' .)))
# The tests in store's files that open an archive, as a regular expression.
ARCHIVE_TESTS = $(shell sed -n 's/^func \(Test[A-Za-z0-9]*\).*/\1/p' $$(grep -l newArchiveFixture store/*_test.go) | paste -sd '|' -)

.PHONY: help build run demo test test-postgres test-archive test-brokers test-browser test-spec test-svix test-dist test-helm test-upgrade lint bench chaos dist clean redis

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/recapito
	go build -o bin/recapito ./cmd/recapito

run: redis build ## Run the service, with receivers on this machine allowed; ARGS adds flags
	@echo "Allowing deliveries to loopback addresses (--allow-networks); recapito serve blocks them by default."
	bin/recapito serve --allow-networks 127.0.0.0/8,::1/128 $(ARGS)

demo: redis build ## Show a signed delivery, a retry, a dead letter and its redrive
	bin/recapito demo

# Tests mostly wait for subprocesses, so -parallel may exceed the core count.
test: redis ## Run the tests
	@for module in $(MODULES); do (set -x; go -C $$module test $(RACE) -parallel 8 $(ARGS) ./...) || exit; done

test-postgres: redis ## Run the tests that need a PostgreSQL server
	@$(REQUIRE) postgres
	go test $(RACE) -parallel 8 -tags postgres -run Postgres $(ARGS) $(POSTGRES_PACKAGES)

test-archive: redis ## Run the end-to-end tests with eviction forced, on SQLite and on PostgreSQL
	@$(REQUIRE) postgres
	RECAPITO_TEST_ARCHIVE=sqlite go test $(ARGS) ./test/e2e
	RECAPITO_TEST_ARCHIVE=postgres go run ./test/testutil/withpostgres go test $(ARGS) ./test/e2e
	go run ./test/testutil/withpostgres go test -parallel 8 -run '$(ARCHIVE_TESTS)' $(ARGS) ./store

test-brokers: redis ## Test the Kafka, RabbitMQ and SQS sources
	@$(REQUIRE) rabbitmq-server
	moto=$$(deploy/require-moto.sh) && RECAPITO_TEST_MOTO_SERVER=$$moto go -C test/brokers test -count=1 $(RACE) -parallel 8 -tags brokers $(ARGS) .

test-browser: redis ## Test the console and the portal in Chromium
	@$(REQUIRE) chromium node npm
	cd test/browser && npm ci && npm test

test-spec: redis ## Lint openapi.yaml, and run a TypeScript client generated from it
	@$(REQUIRE) node npm
	go test -count=1 -tags speccheck ./test/spec

test-svix: redis ## Run Svix's npm package and Go module against the real binary
	@$(REQUIRE) node npm python3
	go -C test/compat test -count=1 -tags svixnpm -run Svix .

test-dist: redis ## Run the demo from the archive, the .deb and go install
	go test -count=1 -timeout 30m -tags dist ./test/packaging

test-helm: redis ## Lint and render the Helm chart, and run the service with the rendered arguments
	@$(REQUIRE) postgres
	helm=$$(deploy/require-helm.sh) && RECAPITO_TEST_HELM=$$helm go test -count=1 -parallel 8 -tags helm -run Chart $(ARGS) ./test/packaging

test-upgrade: redis ## Migrate a store that an earlier release wrote; builds that release from the git history
	go test -count=1 -tags upgrade ./test/upgrade

lint: ## Run go vet, golangci-lint and luacheck, and compile for Windows
	@$(REQUIRE) luacheck
	GOBIN="$(CURDIR)/bin" go install $(LINTER)
	@for module in $(MODULES); do (set -x; cd $$module && go vet -tags $(TAGS) ./... && "$(CURDIR)/bin/golangci-lint" run --build-tags $(TAGS)) || exit; done
	luacheck --quiet store/internal/script/lua
	GOOS=windows go build -o /dev/null ./cmd/recapito

bench: redis ## Measure speed and memory against their targets; ARGS=-h lists the options
	@$(REQUIRE) postgres
	go run ./test/bench $(ARGS)

chaos: redis ## Inject faults under load and check that nothing is lost; ARGS=-h lists the options
	@$(REQUIRE) postgres
	go run ./test/chaos $(ARGS)

dist: ## Build archives, .deb packages and checksums in dist/; VERSION and PLATFORMS override
	deploy/dist.sh

clean: ## Remove bin/ and dist/
	rm -rf bin dist

redis:
	@$(REQUIRE) redis
