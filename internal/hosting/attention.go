package hosting

import (
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/queuety-pool/queuety-pool/internal/hosting/installs"
	"github.com/queuety-pool/queuety-pool/internal/notify"
	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
	"github.com/queuety-pool/queuety-pool/internal/parent/notices"
)

// This file says what needs attention on each site, and has each receiver told of its own sites.
// The host sends the notices, since a site's code could read the addresses if its pool did.

const tellEvery = 5 * time.Second

// attention is the site's concerns, each under its path.
func (s *site) attention(now time.Time) (all []attention.Concern) {
	own := attention.Concern{Kind: attention.Site, Matter: "outage", Since: s.failingSince, Command: "queuety-pool host status", Mended: "The site runs its jobs again."}
	switch lasted := now.Sub(s.failingSince); {
	case s.isGone:
		return nil
	case s.refusal() != "":
		own.Text, own.Since = "The host refuses the site, so its jobs are not run: "+s.refusal()+".", s.refusedSince
		own.Mended = "The site is served, or is no longer among the host's."
		if now.Sub(s.refusedSince) >= attention.BrokenAfter {
			all = append(all, own)
		}
	case s.failure == nil || s.failure.IsUpdating:
	case s.failure.IsOutage && lasted >= attention.AwayAfter:
		own.Kind, own.Text, own.Mended = attention.Database, "The site's database is away or takes no writes, so its jobs wait.", "The site's database is back."
		all = append(all, own)
	case !s.failure.IsOutage && lasted >= attention.BrokenAfter:
		own.Text = "The site does not load or has been set aside, so its jobs wait."
		all = append(all, own)
	}
	for _, c := range s.concerns {
		if s.isServed() && (c.Kind != attention.Late || s.failure == nil) {
			c.Command = s.asOwner(c)
			all = append(all, c)
		}
	}
	for i, c := range all {
		all[i].Matter, all[i].Site = c.Matter+"\n"+s.Path, strings.TrimSpace(s.Path+" "+c.Site)
	}
	return all
}

// asOwner has a concern's command find the site as its pool does, and keeps root from reading the site's files for it.
func (s *site) asOwner(c attention.Concern) string {
	user, flags := s.User.Name, []string{"--path=" + s.Path}
	if user == strconv.Itoa(s.User.UID) {
		user = "#" + user
	}
	for _, name := range []string{"php", "url"} {
		if value := s.Flags[name]; value != "" && (name != "url" || c.Site == "") {
			flags = append(flags, "--"+name+"="+value)
		}
	}
	if s.User.IsRoot() {
		flags = append(flags, "--os-user=root")
	}
	return "sudo -u '" + user + "' " + c.Command + " " + shellquote.Join(flags...)
}

// isJudged reports whether a concern that the site lacks is over, and not just yet to be found again.
func (s *site) isJudged() bool {
	return s.isGone || (s.isServed() && !s.isInDoubt() && s.known != nil && (!s.reviewedAt.IsZero() || !s.canBeWatched()))
}

func (h *host) tellIfDue(now time.Time) {
	if !h.hasFound || now.Sub(h.toldAt) < tellEvery {
		return
	}
	h.toldAt = now
	looks, isUnjudged := map[string]notices.Look{}, map[string]bool{}
	covers := func(c attention.Concern) bool {
		_, path, _ := strings.Cut(c.Matter, "\n")
		return !isUnjudged[path]
	}
	for _, s := range h.inOrder() {
		isUnjudged[s.Path] = !s.isJudged()
		for _, receiver := range s.Settings.Notify {
			look, isKnown := looks[receiver.ID()]
			if !isKnown {
				look = notices.Look{Sender: SenderFor(s.Install), Covers: covers}
				h.openPost(receiver)
			}
			look.Concerns = append(look.Concerns, s.attention(now)...)
			looks[receiver.ID()] = look
		}
	}
	for id, post := range h.posts {
		if look, hasSites := looks[id]; hasSites {
			post.Tell(look)
		} else {
			delete(h.posts, id)
			go post.Close()
		}
	}
}

func (h *host) openPost(receiver notify.Receiver) {
	if h.posts[receiver.ID()] == nil {
		h.posts[receiver.ID()] = notices.Start(notices.Config{Receivers: []notify.Receiver{receiver}, Folder: h.State, Every: tellEvery, Log: h.Log})
	}
}

// SenderFor is the host, with the site's mail server.
func SenderFor(site installs.Install) notices.Sender {
	machine, _ := os.Hostname()
	return notices.Sender{Site: machine, Machine: machine, Relay: site.Settings.SMTP, IsHost: true}
}
