// Command addpcntl is a step of the Dockerfile. It builds PHP's pcntl extension in a base that can, as the
// official images can, and then removes itself. It is no shell script because a base may have no shell.
package main

import (
	"fmt"
	"os"
	"os/exec"
)

func main() {
	defer func() { _ = os.Remove(os.Args[0]) }()
	installer, err := exec.LookPath("docker-php-ext-install")
	canBuild := err == nil
	if !canBuild || exec.Command("php", "--ri", "pcntl").Run() == nil {
		return
	}
	install := exec.Command(installer, "pcntl")
	install.Stdout, install.Stderr = os.Stdout, os.Stderr
	if err := install.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "pcntl could not be built, so the pool will start each PHP process anew:", err)
	}
}
