//go:build deploy || wordpress || host

package e2e

import (
	"regexp"
	"strings"
)

// shippedMetrics is those that the alerts and KEDA's query name: the ones that any pool has, and those of a network's alone.
func (q *queue) shippedMetrics() (ofAnyPool, ofNetwork []string) {
	shipped := q.deployFile("prometheus/alerts.yaml") + q.deployFile("keda/scaled-object.yaml")
	for _, name := range regexp.MustCompile(`queuety_\w+`).FindAllString(shipped, -1) {
		if strings.HasPrefix(name, "queuety_sites") {
			ofNetwork = append(ofNetwork, name)
		} else {
			ofAnyPool = append(ofAnyPool, name)
		}
	}
	return ofAnyPool, ofNetwork
}
