package config

import _ "embed"

// Starter is the commented hookline.yaml that `hookline init` writes. It needs only WEBHOOK_SECRET.
//
//go:embed starter.yaml
var Starter string
