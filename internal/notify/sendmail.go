package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	gomail "github.com/wneessen/go-mail"
	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
)

// FindSendmail also looks where it is usually installed, which is not on an ordinary user's PATH.
func FindSendmail() (string, error) {
	for _, name := range []string{"sendmail", "/usr/sbin/sendmail", "/usr/lib/sendmail"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("there is no sendmail program; install one, or give --smtp")
}

// pipeToSendmail does not use the library's own way, which would wait for the process beside the pool's reaper.
func pipeToSendmail(ctx context.Context, letter *gomail.Msg) error {
	program, err := FindSendmail()
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if _, err := letter.WriteTo(&text); err != nil {
		return err
	}
	input, err := inMemory(bytes.ReplaceAll(text.Bytes(), []byte("\r\n"), []byte("\n"))) // it takes this system's line ends
	if err != nil {
		return err
	}
	defer func() { _ = input.Close() }()
	output, err := inMemory(nil)
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()

	process, err := proc.Start(proc.Command{Args: []string{program, "-t", "-i"}, Env: os.Environ(), Files: []*os.File{input, output, output}, Independent: true})
	if err != nil {
		return err
	}
	select {
	case <-process.Exited():
	case <-ctx.Done():
		process.KillGroup()
		return fmt.Errorf("%s has not ended in time", program)
	}
	if process.Succeeded() {
		return nil
	}
	said, _ := io.ReadAll(io.NewSectionReader(output, 0, 500))
	return fmt.Errorf("%s: %s: %s", program, process.Ending(), bytes.TrimSpace(said))
}

// inMemory is used in place of a pipe, which a delivery that goes on in the background would keep open.
func inMemory(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("sendmail", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "sendmail")
	_, err = file.WriteAt(content, 0)
	return file, err
}
