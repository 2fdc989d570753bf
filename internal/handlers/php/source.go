package php

import (
	"embed"
	"io/fs"
	"path"
	"strings"
)

//go:embed runner/*.php
var hostFiles embed.FS

// Adapter is the PHP code that runs one source's jobs in a booted site. The zero value is none.
type Adapter struct {
	Name string
}

// loader reads the code from the pipe, so that nothing is written to disk.
const loader = `/* queuety-pool runner */ $queuety_pool = ['in' => fopen('php://fd/3', 'rb')];
$queuety_pool += json_decode(fgets($queuety_pool['in']), true); eval($queuety_pool['sources']['main']);`

// bootMessage is the first line to a process: the code, and the site to load with it.
func bootMessage(config Config) any {
	texts := map[string]string{}
	names, _ := fs.Glob(hostFiles, "runner/*.php")
	for _, name := range names {
		text, _ := hostFiles.ReadFile(name)
		texts[strings.TrimSuffix(path.Base(name), ".php")] = strings.TrimPrefix(string(text), "<?php")
	}
	return map[string]any{"site": config.Site, "sources": texts}
}
