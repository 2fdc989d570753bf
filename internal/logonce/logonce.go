// Package logonce keeps a trouble that lasts from being logged again and again.
package logonce

// Reason is why something is amiss, as that was last seen. The zero value is that nothing is.
type Reason struct{ last string }

// IsNew takes the present reason, which is empty if all is well, and reports whether it is to be logged.
func (r *Reason) IsNew(why string) bool {
	last := r.last
	r.last = why
	return why != "" && why != last
}

// Streak is for a trouble that is logged only as it begins, whatever its text. The zero value is that there is none.
type Streak struct{ lasts bool }

// Begins takes whether the trouble is there now, and reports whether it is to be logged.
func (s *Streak) Begins(isThere bool) bool {
	wasThere := s.lasts
	s.lasts = isThere
	return isThere && !wasThere
}
