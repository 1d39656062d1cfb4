name: recapito
version: ${VERSION}
arch: ${ARCH}
section: net
maintainer: The Recapito project
homepage: https://github.com/recapito/recapito
description: |
  Outbound webhook delivery service
  Recapito stores events in Redis and delivers them to endpoints, signed,
  with retries and a dead-letter list.
depends:
  - redis-server (>= 5:7.0) | valkey-server
  - ca-certificates
  - passwd
contents:
  - src: ${BINARY}
    dst: /usr/bin/recapito
    expand: true
  - src: deploy/deb/recapito.service
    dst: /lib/systemd/system/recapito.service
  - src: deploy/deb/recapito.env
    dst: /etc/recapito/recapito.env
    type: config|noreplace
    file_info:
      mode: 0600
  - src: ${DOCUMENTATION}
    dst: /usr/share/doc/recapito
    type: tree
    expand: true
scripts:
  postinstall: deploy/deb/postinst
  preremove: deploy/deb/prerm
  postremove: deploy/deb/postrm
