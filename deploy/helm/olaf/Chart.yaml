apiVersion: v2
name: olaf
description: One run of OLAF, from an experiment file
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.29.0-0"
