// Command queuety-child is the worker that queuety-pool starts, with no Go handlers of its own.
package main

import "github.com/queuety-pool/queuety-pool/worker"

func main() { worker.Main(nil) }
