#!/bin/sh
# Usage: require-programs.sh PROGRAM...
# Installs each program that is missing, with the system's package manager.
set -eu

has_command() { command -v "$1" >/dev/null 2>&1; }

# Most package managers install PostgreSQL's server programs outside PATH.
has_postgres() {
	for path in initdb "${RECAPITO_TEST_POSTGRES_BIN:-}/initdb" /usr/lib/postgresql/*/bin/initdb /usr/libexec/postgresql*/initdb \
		/opt/homebrew/opt/postgresql*/bin/initdb /usr/local/opt/postgresql*/bin/initdb; do
		has_command "$path" && return
	done
	return 1
}

is_installed() {
	case $1 in
	redis) has_command redis-server || has_command valkey-server || has_command "${RECAPITO_TEST_REDIS_SERVER:-redis-server}" ;;
	chromium) has_command chromium || has_command chromium-browser || has_command "${RECAPITO_TEST_BROWSER:-google-chrome}" || [ -d "/Applications/Google Chrome.app" ] ;;
	postgres) has_postgres ;;
	rabbitmq-server) has_command rabbitmq-server || has_command /usr/lib/rabbitmq/bin/rabbitmq-server ;;
	*) has_command "$1" ;;
	esac
}

# list_packages MANAGER PROGRAM
list_packages() {
	case $1:$2 in
	apt-get:redis) echo redis-server ;;
	apt-get:luacheck) echo lua-check ;;
	apt-get:cc) echo gcc libc6-dev ;;
	apk:cc) echo gcc musl-dev ;;
	*:cc) echo gcc ;;
	brew:node | brew:npm) echo node ;;
	brew:chromium) echo --cask google-chrome ;;
	dnf:postgres) echo postgresql-server ;;
	brew:postgres) echo postgresql@17 ;;
	*:postgres) echo postgresql ;;
	brew:rabbitmq-server) echo rabbitmq ;;
	*:node) echo nodejs ;;
	*) echo "$2" ;;
	esac
}

run_as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# install_with MANAGER PACKAGE...
install_with() {
	manager=$1
	shift
	case $manager in
	apt-get)
		run_as_root apt-get update -qq || true # Attempt the install even if one source fails to update.
		run_as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
		;;
	dnf) run_as_root dnf install -y "$@" || { [ "$1" = redis ] && run_as_root dnf install -y valkey; } ;;
	apk) run_as_root apk add "$@" ;;
	brew) brew install "$@" ;;
	esac
}

# Debian starts RabbitMQ on all interfaces when it is installed. The tests start their own on loopback.
disable_rabbitmq_service() {
	if [ -d /run/systemd/system ]; then
		run_as_root systemctl disable --now rabbitmq-server.service epmd.socket epmd.service
	else
		run_as_root invoke-rc.d rabbitmq-server stop
		run_as_root update-rc.d rabbitmq-server disable
	fi
}

for program in "$@"; do
	is_installed "$program" && continue
	for manager in apt-get dnf apk brew; do
		has_command $manager || continue
		names=$(list_packages $manager "$program")
		echo "$program is missing; installing $names with $manager." >&2
		# shellcheck disable=SC2086 # There may be several names.
		install_with $manager $names || true
		[ "$manager:$program" != apt-get:rabbitmq-server ] || disable_rabbitmq_service || true
		break
	done
	if ! is_installed "$program"; then
		echo "Could not install $program with apt-get, dnf, apk or brew. Put it on PATH and try again." >&2
		exit 1
	fi
done
