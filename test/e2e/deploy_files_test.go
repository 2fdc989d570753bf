//go:build deploy || wordpress || host

package e2e

import (
	"regexp"
)

// shippedMetrics is those that the files in deploy/ use.
func (q *queue) shippedMetrics() []string {
	return regexp.MustCompile(`queuety_\w+`).FindAllString(q.deployFile("prometheus/alerts.yaml")+q.deployFile("keda/scaled-object.yaml"), -1)
}
