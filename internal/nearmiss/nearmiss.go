// Package nearmiss finds the name that someone who mistyped has probably meant.
package nearmiss

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longName is the length from which two wrong letters no longer make another word.
const longName = 8

// Of returns the known name that is nearest to the typed one, or "" if none is near. It disregards case.
func Of(typed string, known []string) (meant string) {
	typed = strings.ToLower(typed)
	least := 3
	for _, name := range known {
		folded := strings.ToLower(name)
		if len(typed) > len(folded)+least {
			continue
		}
		distance := levenshtein.ComputeDistance(typed, folded)
		if isSwap := distance <= 2 && haveSameLetters(typed, folded); isSwap {
			return name
		}
		isNear := distance <= 1 || len(name) >= longName
		if isNear && distance < least {
			meant, least = name, distance
		}
	}
	return meant
}

func haveSameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}
