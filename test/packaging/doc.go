// Package packaging tests docker-compose.yml, the Helm chart, the release archives, the .deb package and go install.
package packaging
