package hosting

import (
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/hosting/helper"
	"github.com/queuety-pool/queuety-pool/internal/hosting/installs"
	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// Whatever a site's pool and watcher say, the site takes no more than its own workers, and the host can still say how it is.
func FuzzWhatAHelperSays(f *testing.F) {
	f.Add(`{"Report":{"Phase":"working","Busy":99,"Wants":9223372036854775807,"Failed":-1,"Site":{"URL":"http://a","Description":{}}}}` + "\n" +
		`{"Answer":{"Matter":"review","Concerns":[{"kind":"late","text":"x"}]}}` + "\n" + `{"Failure":{"Why":"\u001b"}}`)
	f.Add(`{"Answer":{"Matter":"look","Due":"9999-12-31T23:59:59-23:59"}}`)
	own, err := installs.Settings(map[string]string{"max-workers": "2"}, nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		now, v := time.Now(), &visit{Helper: &helper.Helper{}, task: link.Serve, mostWorkers: 2, report: link.Report{Phase: link.Starting}}
		s := &site{Install: installs.Install{Settings: own}, log: slog.New(slog.DiscardHandler), visit: v}
		h := &host{Config: Config{Workers: 8}, sites: map[string]*site{"/site": s}}
		h.guard = newGuard(h)
		check := func() {
			status := h.statusAt(now)
			if _, err := json.Marshal(status); err != nil || status.Held < 0 || status.Held > 2 || s.share.Held() > 2 {
				t.Fatalf("it holds %d workers, and is shown with %d: %v", s.share.Held(), status.Held, err)
			}
		}
		for decoder := wire.NewDecoder[link.Up](strings.NewReader(stream)); ; check() {
			message, err := decoder.Next()
			if err != nil {
				break
			}
			if h.hear(now, s, v, message); message.Answer != nil {
				s.takeAnswer(now, &question{askedAt: now}, message.Answer)
			}
			h.deal(now)
		}
		h.endVisit(now, s, v, helper.Ending{})
		check()
	})
}
