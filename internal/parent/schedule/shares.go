package schedule

import "time"

// This file has the same turns for the sites of a host, whose workers are in separate pools and are counted, not handed jobs.

// poolStint is stint where going to another site may cost the start of a pool.
const poolStint = 5 * time.Second

// Share is one such site's part of the workers.
type Share struct {
	Standing
	// Wants is how many jobs it could run now, Using how many it may be running, and Granted how many it is allowed.
	Wants, Using, Granted int
	// HasHadTurn says that its last worker was taken for another site, and not for want of jobs.
	HasHadTurn bool
}

// Held is the workers that no other site can have. One that is taken back stays held until its job ends.
func (s *Share) Held() int { return max(s.Using, s.Granted) }

func (s *Share) need(now time.Time) need { return need{s.Held(), s.Rank(now)} }

// Deal sets each share's Granted. Together they never come to hold more than the workers. The last spare of those go only to
// sites that have none, so that long jobs on a few sites keep no other waiting.
func Deal(now time.Time, shares []*Share, workers, spare int) {
	free := workers
	for _, s := range shares {
		free -= s.Held()
	}
	neediest := neediestOf(now, shares)
	for ; neediest != nil && free > 0 && (neediest.Held() == 0 || free > spare); free-- {
		if neediest.Held() == 0 {
			neediest.noteStart(now)
		}
		neediest.Granted = neediest.Held() + 1
		neediest = neediestOf(now, shares)
	}
	for _, s := range shares {
		s.Granted = s.keeps(now, neediest)
		s.HasHadTurn = s.HasHadTurn && s.Granted == 0
	}
}

// neediestOf is nil if each holds all that it wants.
func neediestOf(now time.Time, shares []*Share) (neediest *Share) {
	for _, s := range shares {
		if s.Wants > s.Held() && (neediest == nil || s.need(now).compare(neediest.need(now)) < 0) {
			neediest = s
		}
	}
	return neediest
}

// keeps is how many of those that it holds it may go on using, while another site waits.
func (s *Share) keeps(now time.Time, waiting *Share) int {
	held := s.Held()
	switch {
	case waiting == nil || held == 0:
		return held
	case s.Wants < held:
		return s.Wants
	case held > waiting.Held()+1:
		return held - 1
	case waiting.Held() == 0 && now.Sub(s.StartedAt) >= poolStint:
		s.WaitingSince, s.HasHadTurn = now, true
		return 0
	}
	return held
}
