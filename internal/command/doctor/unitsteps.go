package doctor

import (
	"regexp"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/linux/systemd"
)

// unitSteps has systemd run the pool that was checked. limits is the unit's lines for those that must rise.
func (s Service) unitSteps(limits []string) (steps []Step) {
	var lines, secrets []string
	for _, setting := range s.Given {
		if setting.IsSecret {
			secrets = append(secrets, setting.Variable+"="+setting.Value)
		} else {
			lines = append(lines, systemd.EnvironmentLine(setting.Variable, setting.Value))
		}
	}
	if len(secrets) > 0 {
		file := secretsFile(s.Unit)
		lines = append(lines, "EnvironmentFile="+file)
		steps = append(steps, step("Keep the secrets where only root can read them. Run `sudo touch "+file+" && sudo chmod 600 "+file+
			" && sudoedit "+file+"`, and enter these lines with your values.", secrets...))
	}
	if lines = append(lines, limits...); len(lines) > 0 {
		steps = append(steps, step("Give the service what this pool needs. Run `"+s.systemctl("edit")+"`, and enter these lines.", append([]string{"[Service]"}, lines...)...))
	}
	switch {
	case !s.Unit.IsEnabled:
		steps = append(steps, step("Start the service, which then also starts at boot.", s.systemctl("enable --now")))
	case !s.Unit.IsActive:
		steps = append(steps, step("Start the service.", s.systemctl("start")))
	}
	switch {
	case s.Unit.IsActive && (len(lines) > 0 || s.IsOutdated):
		steps = append(steps, step("Restart the service. Its running jobs finish first.", s.systemctl("restart")))
	case s.Unit.IsActive && !s.Unit.IsReady:
		steps = append(steps, step("The service is starting or stopping. If that lasts, its log says why.", "sudo journalctl -u "+shellWord(s.Unit.Name)))
	}
	return steps
}

func (s Service) systemctl(verb string) string {
	return "sudo systemctl " + verb + " " + shellWord(strings.TrimSuffix(s.Unit.Name, ".service"))
}

// needsQuoting matches what the shell or systemd would not take as it stands.
var needsQuoting = regexp.MustCompile(`[^\w.-]`)

func secretsFile(unit *systemd.Unit) string {
	return "/etc/" + needsQuoting.ReplaceAllString(strings.TrimSuffix(unit.Name, ".service"), "_") + ".env"
}
