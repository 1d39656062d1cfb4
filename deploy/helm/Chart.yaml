apiVersion: v2
name: recapito
description: Outbound webhook delivery service
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.27.0-0"
home: https://github.com/recapito/recapito
