package php

import (
	"embed"
	"io/fs"
	"path"
	"strings"
)

//go:embed host
var hostFiles embed.FS

// Adapter is the PHP code that runs one source's jobs in a booted site. The zero value is none.
type Adapter struct {
	// Files has its classes, in any folders. Each is in a file of its own name.
	Files embed.FS
	// Class is the full name of the one that implements the interface in host/Adapter.php.
	Class string
}

// bootMessage is the first line to a process: the code, and the site to load with it.
func bootMessage(config Config) any {
	classes := map[string]string{}
	addClasses(classes, hostFiles)
	addClasses(classes, config.Adapter.Files)
	return map[string]any{
		"main":    readCode(hostFiles, "host/main.php"),
		"classes": classes,
		"adapter": config.Adapter.Class,
		"site":    config.Site,
		// A fork starts out in the template's directory, which may be a release that has since been replaced.
		"directory":  config.Site.WorkingDir(),
		"list_files": config.ListFiles,
	}
}

// addClasses adds the code of each class in files, under its full name. A file without a namespace has no class.
func addClasses(classes map[string]string, files embed.FS) {
	// Embedded files cannot fail to be read.
	_ = fs.WalkDir(files, ".", func(file string, _ fs.DirEntry, _ error) error {
		class, isPHP := strings.CutSuffix(path.Base(file), ".php")
		if !isPHP {
			return nil
		}
		code := readCode(files, file)
		if namespace := namespaceOf(code); namespace != "" {
			classes[namespace+`\`+class] = code
		}
		return nil
	})
}

// readCode returns a file as eval() takes it, without the opening tag.
func readCode(files embed.FS, file string) string {
	text, _ := files.ReadFile(file)
	return strings.TrimPrefix(string(text), "<?php")
}

func namespaceOf(code string) string {
	_, rest, _ := strings.Cut(code, "\nnamespace ")
	namespace, _, _ := strings.Cut(rest, ";")
	return namespace
}
