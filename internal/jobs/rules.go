package jobs

import (
	"cmp"
	"slices"
	"strings"
)

// GroupPrefix begins the name of a rule that is for a group of actions.
const GroupPrefix = "group:"

// RuleName drops the spaces around a name and around the colon of "group:", and its letter case.
func RuleName(typed string) string {
	name := strings.ToLower(strings.TrimSpace(typed))
	kind, slug, hasKind := strings.Cut(name, ":")
	if hasKind && strings.TrimSpace(kind)+":" == GroupPrefix {
		return GroupPrefix + strings.TrimSpace(slug)
	}
	return name
}

// Rule gives a value to the hooks, handlers or groups that its name matches.
type Rule[T any] struct {
	// Name is in lower case. In it, * matches any text.
	Name  string `json:"name"`
	Value T      `json:"value"`
}

// Pattern is the name without GroupPrefix, and whether it had that.
func (r Rule[T]) Pattern() (pattern string, isForGroup bool) {
	return strings.CutPrefix(r.Name, GroupPrefix)
}

// Rules are tried in order, and the first that matches applies.
type Rules[T any] []Rule[T]

// Sort puts the narrowest first: names without a *, then those that spell out most, and a hook before a group.
func (r Rules[T]) Sort() {
	breadth := func(rule Rule[T]) []int {
		pattern, isForGroup := rule.Pattern()
		stars, ofGroup := strings.Count(pattern, "*"), 0
		if isForGroup {
			ofGroup = 1
		}
		if stars == 0 {
			return []int{0, ofGroup}
		}
		return []int{1, stars - len(pattern), ofGroup}
	}
	slices.SortFunc(r, func(a, b Rule[T]) int {
		return cmp.Or(slices.Compare(breadth(a), breadth(b)), strings.Compare(a.Name, b.Name))
	})
}

// For returns the rule for a hook or handler. group is empty for a job that has none.
func (r Rules[T]) For(name, group string) (rule Rule[T], found bool) {
	for _, rule := range r {
		pattern, isForGroup := rule.Pattern()
		subject := name
		if isForGroup {
			subject = group
		}
		if subject != "" && matches(pattern, strings.ToLower(subject)) {
			return rule, true
		}
	}
	return rule, false
}

func matches(pattern, text string) bool {
	pieces := strings.Split(pattern, "*")
	if len(pieces) == 1 {
		return text == pattern
	}
	rest, found := strings.CutPrefix(text, pieces[0])
	for _, piece := range pieces[1 : len(pieces)-1] {
		if found {
			_, rest, found = strings.Cut(rest, piece)
		}
	}
	return found && strings.HasSuffix(rest, pieces[len(pieces)-1])
}
