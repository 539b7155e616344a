apiVersion: v2
name: proofplane
description: Makes a claim of "fixed" earn a signed verdict, in isolated Jobs
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
