package discovery

import (
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
)

// This file makes an operator's scope of a target.

// Scope is the target's site, or those that are served of the sites that its ListSites has found.
func (t *Target) Scope() operator.Scope {
	if t.Network == nil {
		return t.ScopeOf(operator.Member{Sources: t.Sources})
	}
	return t.ScopeOfServed(t.Network.Sites)
}

// ScopeOfServed is those of a network's sites that are served.
func (t *Target) ScopeOfServed(all []roster.Site) operator.Scope {
	var served []operator.Member
	for _, site := range roster.Served(all) {
		served = append(served, operator.Member{Site: site, Sources: site.Sources})
	}
	return t.ScopeOf(served...)
}

// ScopeOf takes the sites as they are now. A lone site needs only its Sources.
func (t *Target) ScopeOf(members ...operator.Member) operator.Scope {
	scope := operator.Scope{Databases: t.Databases, Budgets: t.Settings.Budgets, Sites: members, IsHosted: t.IsHosted}
	if t.Network != nil {
		scope.Roster = t.Network.Roster
	}
	return scope
}
