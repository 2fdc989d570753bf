package plugin

import (
	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
)

// Adapter is this package's PHP half.
var Adapter = php.Adapter{Name: "Queuety"}
